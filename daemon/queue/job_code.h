/* job_code.h: finds the code that a job's cases belong to. */
#pragma once

#include "exec/case_runner.h"
#include "service/service.h"
#include "store/runs/jobs.h"

/* Makes each side's case runner use its commit. Either way the caller frees `code` once the case
 * runners have let go. ERROR_NOT_FOUND where the build of a commit is gone. */
bool job_code_load(const service *svc, const store_job *job, case_runner *const case_runners[SIDES],
                   checkout *code[SIDES], kb_error *err);
