#!/bin/sh
# Writes the C files that the build derives from the tree: generate.sh OUTPUT KIND [ARGUMENT...]
# The output is left alone where its text is the same, so that nothing is rebuilt without cause.
set -eu

commands() {
    echo '#include "cli/command.h"'
    for name in "$@"; do echo "extern const cli_command ${name}_command;"; done
    echo 'const cli_command *const cli_commands[] = {'
    for name in "$@"; do echo "    &${name}_command,"; done
    echo '    NULL};'
}

c_string() {
    if [ -n "$1" ]; then printf '"%s"' "$(printf %s "$1" | sed 's/["\\?]/\\&/g')"; else printf NULL; fi
}

build_info() {
    commit='' branch='' seconds=0 dirty=false
    # Without .git here, git would describe whatever repository the sources were unpacked in.
    if [ -e .git ] && commit=$(git rev-parse -q --verify HEAD 2>/dev/null); then
        seconds=$(git -c log.showSignature=false log -1 --format=%ct)
        branch=$(git symbolic-ref -q --short HEAD || true)
        if [ -n "$(git --no-optional-locks status --porcelain --untracked-files=no)" ]; then
            dirty=true commit="$commit-dirty"
        fi
    fi
    echo '#include <stddef.h>'
    echo '#include "base/version.h"'
    echo '#include "util/build_info.h"'
    if [ -n "$commit" ]; then commit=$(c_string "$commit"); else commit='"v" KBENCHD_VERSION'; fi
    printf 'const build_info this_build = {%s, %s, %s * 1000LL, %s};\n' \
        "$commit" "$(c_string "$branch")" "$seconds" "$dirty"
}

# Arguments: the table's name, then NAME=FILE pairs. The checksum makes the text follow the files,
# which neither make nor a compiler cache can see through .incbin.
embedded() {
    table=$1 rows='' index=0
    shift
    echo '#include "util/embedded.h"'
    for pair in "$@"; do
        file=${pair#*=} symbol=${table}_$index index=$((index + 1))
        sum=$(cksum <"$file")
        printf '__asm__(".pushsection .rodata\\n%s: .incbin \\"%s\\"\\n.byte 0\\n.popsection");\n' \
            "$symbol" "$file"
        echo "extern const char ${symbol}[] __attribute__((visibility(\"hidden\")));"
        rows="$rows{\"${pair%%=*}\", $symbol, ${sum#* }, ${sum% *}u}, "
    done
    echo "const embedded_file ${table}[] = {$rows{0}};"
}

output=$1
shift
mkdir -p "$(dirname "$output")"
"$@" >"$output.$$"
if cmp -s "$output.$$" "$output"; then rm "$output.$$"; else mv "$output.$$" "$output"; fi
