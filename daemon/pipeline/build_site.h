/* build_site.h: builds a commit where a run's devices need it: here, for this machine and Slurm's
 * nodes, or on an SSH host, which gets the sources. */
#pragma once

#include "pipeline/stage_thread.h"

typedef struct {
    checkout *co; /* has the commit's suites */
    catalog *operators;
} built_commit;

/* Lists the operators of a commit that is built already, on a thread, since loading Python plug-ins
 * takes seconds. NULL where there is no such build. */
typedef struct build_preview build_preview;
build_preview *build_preview_start(stage_thread *self, const run_request *request,
                                   build_source source);
void build_preview_free(build_preview *preview); /* waits for the thread; accepts NULL */

/* Builds a commit of the run that the thread has taken up. The caller frees both fields, also on
 * failure. A failure is ERROR_INVALID where the commit is at fault, and ERROR_UNAVAILABLE where the
 * machine or the network is. `preview` is of that commit, or NULL. */
bool build_site_build(stage_thread *self, const project_home *home, const run_request *request,
                      build_source source, build_preview *preview, built_commit *built,
                      kb_error *err);
