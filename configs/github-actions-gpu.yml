# A gate on a CI runner that has its own GPU. Copy this to .github/workflows/benchmarks.yml, and name
# your runner, packages and suite below. Set the variable KBENCHD_WHEEL to the URL or path of the
# wheel from `make wheel`. To keep results on a service, also set the variable KBENCHD_URL and the
# secret KBENCHD_TOKEN.
name: Benchmarks

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: benchmarks-${{ github.event.pull_request.number || github.sha }}-${{ github.event_name }}
  cancel-in-progress: true

jobs:
  benchmarks:
    runs-on: self-hosted
    timeout-minutes: 120
    steps:
      # Only someone with write access can run a job again, and it then has the same commit.
      # This fails, because GitHub counts a job that is skipped as a check that passed.
      - name: Refuse a fork until it is approved
        env:
          HEAD_COMMIT: ${{ github.event.pull_request.head.sha }}
          SOURCE: ${{ github.event.pull_request.head.repo.full_name }}
        run: |
          if [ -n "$HEAD_COMMIT" ] && [ "$SOURCE" != "$GITHUB_REPOSITORY" ] && [ "$GITHUB_RUN_ATTEMPT" = 1 ]; then
            echo "::error::A fork's code needs approval. Someone with write access must read" \
              "$HEAD_COMMIT and choose 'Re-run jobs', which runs it on this machine."
            exit 1
          fi
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      - name: Install
        env:
          KBENCHD_WHEEL: ${{ vars.KBENCHD_WHEEL }}
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install "$KBENCHD_WHEEL" torch
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      # A pull request is checked out merged, so its base is the first parent. A fork gets no token.
      - name: Gate a change, or add the default branch to history
        env:
          KBENCHD_URL: ${{ vars.KBENCHD_URL }}
          KBENCHD_TOKEN: ${{ secrets.KBENCHD_TOKEN }}
          BASE: ${{ github.event.merge_group.base_sha || 'HEAD^1' }}
          BRANCH: ${{ github.head_ref || github.ref_name }}
        run: |
          if [ "$GITHUB_EVENT_NAME" = push ]; then
            kbenchd run smoke --device cuda --branch "$BRANCH" ${KBENCHD_TOKEN:+--upload}
          else
            kbenchd gate --local smoke --device cuda --base "$BASE" --branch "$BRANCH" \
              --junit benchmarks.xml ${KBENCHD_TOKEN:+--upload}
          fi
      - name: Keep the report, and any run that could not be uploaded
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: benchmarks-${{ github.run_attempt }}
          if-no-files-found: ignore
          path: |
            benchmarks.xml
            kbenchd-upload-*.jsonl
