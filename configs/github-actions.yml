# A gate on a service that has the GPUs. Copy this to .github/workflows/benchmarks.yml.
# The CI runner needs no GPU and no checkout: only `kbenchd` on its PATH and a way to the service.
# Set the variable KBENCHD_URL and the secret KBENCHD_TOKEN, and name your project and suite below.
name: Benchmarks

on:
  pull_request:
  merge_group:

permissions: {}

concurrency:
  group: benchmarks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: self-hosted
    timeout-minutes: 120
    # Names reach the shell as variables, so that a branch's name cannot be a command.
    env:
      HEAD_COMMIT: ${{ github.event.pull_request.head.sha || github.sha }}
      NUMBER: ${{ github.event.pull_request.number }}
    steps:
      # This fails, because GitHub counts a job that is skipped as a check that passed.
      - name: Refuse a fork
        env:
          SOURCE: ${{ github.event.pull_request.head.repo.full_name }}
        run: |
          if [ -n "$NUMBER" ] && [ "$SOURCE" != "$GITHUB_REPOSITORY" ]; then
            echo "::error::A fork's code needs approval. Someone with write access must read" \
              "$HEAD_COMMIT, push it to a branch of $GITHUB_REPOSITORY and open a pull request from there."
            exit 1
          fi
      - name: Compare with the merge base
        env:
          KBENCHD_URL: ${{ vars.KBENCHD_URL }}
          KBENCHD_TOKEN: ${{ secrets.KBENCHD_TOKEN }}
          BASE: ${{ github.event.merge_group.base_sha || github.base_ref }}
        # By the name pull/N, the merge queue finds what was accepted of the pull request.
        run: |
          branch=${NUMBER:+pull/$NUMBER}
          kbenchd gate --project mylib --suite smoke --junit benchmarks.xml \
            --head "$HEAD_COMMIT" --branch "${branch:-$GITHUB_REF_NAME}" --base "$BASE" --merge-base
      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: benchmarks-${{ github.run_attempt }}
          path: benchmarks.xml
