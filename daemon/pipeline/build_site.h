/* build_site.h: builds a commit where a run's devices need it: here, for this machine and Slurm's
 * nodes, or on an SSH host, which gets the sources. */
#pragma once

#include "pipeline/stage_thread.h"

typedef struct {
    checkout *co; /* has the commit's suites */
    catalog *operators;
} built_commit;

/* Builds a commit of the run that the thread has taken up. The caller frees both fields, also on
 * failure. A failure is ERROR_INVALID where the commit is at fault, and ERROR_UNAVAILABLE where the
 * machine or the network is. */
bool build_site_build(stage_thread *self, const run_request *request, build_source source,
                      built_commit *built, kb_error *err);
