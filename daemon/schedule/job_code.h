/* job_code.h: finds the code that a job's cases belong to. */
#pragma once

#include "project/station.h"
#include "schedule/service.h"
#include "store/jobs.h"

/* Makes the station use it, and gives it to the caller to free once the station has let go.
 * ERROR_NOT_FOUND where the build of the run's commit is gone. */
checkout *job_code_load(const service *svc, const store_job *job, station *st, kb_error *err);
