/* cancel.h: ends jobs early. Each of their remaining cases still gets a result. */
#pragma once

#include "model/result.h"
#include "service/service.h"
#include "store/runs/jobs.h"

/* Gives each remaining case an error for `reason`, or a skip for REASON_MACHINE, and ends the job
 * as `failed`. */
void job_fail(store_tx *tx, const store_job *job, result_reason reason, const char *message);

/* Skips each remaining case as `busy`, which leaves the job `done`. */
void job_give_up_waiting(store_tx *tx, const store_job *job, const device_info *dev);

/* Skips the remaining cases of all its jobs and stops those being measured. Cancelling twice is
 * fine; a run that is done or has failed gives ERROR_CONFLICT. */
bool run_cancel(const service *svc, int64_t run, const char *by_whom, kb_error *err);

/* Cancels a run in favour of a newer one, unless it has already started. */
void run_replace(const service *svc, int64_t run, int64_t by_run);

/* Before any worker starts: puts interrupted jobs back in the queue, and fails those whose device
 * or project is no longer there. */
bool queue_recover(const service *svc, kb_error *err);
