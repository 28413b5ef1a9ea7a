# A gate on a CI runner that has its own GPU. Copy this into .gitlab-ci.yml, and name your runner's tag,
# packages and suite below. Set the variable KBENCHD_WHEEL to the URL or path of the wheel from
# `make wheel`. To keep results on a service, also set KBENCHD_URL and KBENCHD_TOKEN. Protect the
# token: a fork's approved pipeline gets every variable that is not protected.
.benchmarks:
  tags: [gpu]
  timeout: 2h
  variables:
    GIT_DEPTH: "0"
    GIT_SUBMODULE_STRATEGY: recursive
  before_script:
    - venv=$(mktemp -d) && trap 'rm -rf "$venv"' EXIT
    - python3 -m venv "$venv"
    - . "$venv/bin/activate"
    - pip install "$KBENCHD_WHEEL" torch
  artifacts:
    when: always
    paths: [kbenchd-upload-*.jsonl]
    reports:
      junit: benchmarks.xml

# Merged results and merge trains have a target commit. Other pipelines have the merge base.
gate:
  extends: .benchmarks
  interruptible: true
  rules:
    - if: $CI_MERGE_REQUEST_PROJECT_ID == $CI_PROJECT_ID
  script:
    - >-
      kbenchd gate --local smoke --device cuda --junit benchmarks.xml ${KBENCHD_TOKEN:+--upload}
      --base "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
      --branch "$CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"

# A fork's pipeline runs in the fork, away from your runners. Without this job it would pass.
gate-needs-approval:
  rules:
    - if: $CI_MERGE_REQUEST_PROJECT_ID && $CI_MERGE_REQUEST_PROJECT_ID != $CI_PROJECT_ID
  script:
    - >-
      echo "A fork's code needs approval. A member of $CI_MERGE_REQUEST_PROJECT_PATH must read
      $CI_COMMIT_SHA and choose 'Run pipeline' in the merge request's Pipelines tab."
    - exit 1

history:
  extends: .benchmarks
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - kbenchd run smoke --device cuda --branch "$CI_COMMIT_BRANCH" ${KBENCHD_TOKEN:+--upload}
