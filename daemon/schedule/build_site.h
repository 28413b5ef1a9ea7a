/* build_site.h: builds a commit where a run's devices need it: here, for this machine and Slurm's
 * nodes, or on a box, which gets the sources. */
#pragma once

#include "schedule/stagehand.h"

typedef struct {
    checkout *co; /* has the commit's suites */
    catalog *operators;
} built_commit;

/* The caller frees both fields, also on failure. `*is_commits_fault` is cleared where a failure
 * says nothing of the commit, as when the box cannot be reached. */
bool build_site_build(stagehand *hand, const cJSON *request, const char *commit,
                      built_commit *built, bool *is_commits_fault, kb_error *err);
