#!/bin/sh
# The gate of `kbenchd gate`, with curl and jq alone.
#
#   KBENCHD_URL=... KBENCHD_TOKEN=... sh gate.sh PROJECT SUITE HEAD [BRANCH]
#
# It compares HEAD with its merge base with BRANCH (or the default branch), and prints Markdown.
# Exit status: 0 pass, 1 fail, 2 could not run, 3 inconclusive.
set -u
if [ $# -lt 3 ] || [ -z "${KBENCHD_URL:-}" ] || [ -z "${KBENCHD_TOKEN:-}" ]; then
    echo "usage: KBENCHD_URL=... KBENCHD_TOKEN=... $0 PROJECT SUITE HEAD [BRANCH]" >&2
    exit 2
fi
reply=$(mktemp) || exit 2
trap 'rm -f "$reply"' EXIT

# Leaves the answer in $reply, and rides out a restart of the service. The token goes through a
# pipe, as arguments show in the process list.
api() {
    path=$1
    shift
    for _ in $(seq 60); do
        : >"$reply"
        status=$(printf 'Authorization: Bearer %s\n' "$KBENCHD_TOKEN" |
            curl -sS --max-time 120 -H @- -o "$reply" -w '%{http_code}' "$@" \
                "${KBENCHD_URL%/}/api/v1/$path") || status=000
        case $status in
        2??) return ;;
        000 | 502 | 503 | 504) sleep 1 ;;
        *) break ;;
        esac
    done
    echo "$path: HTTP status $status $(cat "$reply")" >&2
    exit 2
}
field() { jq -r "$1" "$reply"; }

request=$(jq -n --arg project "$1" --arg suite "$2" --arg commit "$3" --arg base "${4:-}" \
    '{$project, $suite, $commit, merge_base: true} + if $base == "" then {} else {$base} end')
# With the key, sending it again cannot start a second run.
key=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
api runs -H "Idempotency-Key: $key" -H 'Content-Type: application/json' -d "$request"
run=$(field .id)

while state=$(field .state) && { [ "$state" = queued ] || [ "$state" = running ]; }; do
    field '"run \(.id): \(.state), \(.progress.done) of \(.progress.total) cases"' >&2
    api "runs/$run?wait=30"
done
gate=$(field .gate)

api "compare?run=$run&format=markdown"
cat "$reply"
[ -z "${GITHUB_STEP_SUMMARY:-}" ] || cat "$reply" >>"$GITHUB_STEP_SUMMARY"
case $gate/$state in
pass/done) exit 0 ;;
fail/*) exit 1 ;;
inconclusive/done | inconclusive/cancelled) exit 3 ;;
*) exit 2 ;;
esac
