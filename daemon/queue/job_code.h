/* job_code.h: finds the code that a job's cases belong to. */
#pragma once

#include "compare/attempts.h"
#include "exec/case_runner.h"
#include "service/service.h"
#include "store/runs/jobs.h"

/* Makes each side's station use its commit. Either way the caller frees `code` once the stations
 * have let go. ERROR_NOT_FOUND where the build of a commit is gone. */
bool job_code_load(const service *svc, const store_job *job, station *const stations[SIDES],
                   checkout *code[SIDES], kb_error *err);
