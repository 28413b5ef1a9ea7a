# Copy this to .github/workflows/benchmarks.yml. The runner needs no GPU and no checkout: only
# `kbenchd` on its PATH and a way to the service. Without kbenchd, use gate.sh from this folder.
# Set the variable KBENCHD_URL and the secret KBENCHD_TOKEN, and name your project and suite below.
name: Benchmarks

on:
  pull_request:

permissions: {}

concurrency:
  group: benchmarks-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  gate:
    # A fork gets no secrets, and the service refuses its commits from here.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    timeout-minutes: 120
    steps:
      - name: Compare with the merge base
        # Names reach the shell as variables, so that a branch's name cannot be a command.
        env:
          KBENCHD_URL: ${{ vars.KBENCHD_URL }}
          KBENCHD_TOKEN: ${{ secrets.KBENCHD_TOKEN }}
          HEAD_COMMIT: ${{ github.event.pull_request.head.sha }}
          HEAD_BRANCH: ${{ github.head_ref }}
          BASE_BRANCH: ${{ github.base_ref }}
        run: >-
          kbenchd gate --project mylib --suite smoke
          --head "$HEAD_COMMIT" --branch "$HEAD_BRANCH" --base "$BASE_BRANCH" --merge-base
          --junit benchmarks.xml
      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: benchmarks
          path: benchmarks.xml
