/* policy.h: what a device does next. All of the queue's policy is here; worker.c only carries it
 * out. */
#pragma once

#include "device/device.h"
#include "store/runs/jobs.h"

/* What a device remembers from case to case. Start from {0}. */
typedef struct {
    int64_t owed_ns;   /* device time due to history jobs that gates have kept waiting */
    int64_t half_pair; /* the pair of which it has just measured one side; else 0 */
} policy_memory;

/* The queued job that the device should take now, if any. */
store_job policy_next_job(store_tx *tx, const device_info *dev, const policy_memory *memory);

typedef enum {
    STEP_MEASURE, /* `pending` is the case, which needs store_case_free() */
    STEP_YIELD,   /* the job goes back in the queue, to carry on later or elsewhere */
    STEP_FINISH,  /* every case has its result */
    STEP_LEAVE,   /* another thread has ended the job */
} step_kind;

typedef struct {
    step_kind kind;
    const char *yields_to; /* for the log */
    store_case pending;
    int64_t cases_done, cases;
    double owes; /* the share of this case's time that adds to `owed_ns` */
} job_step;

/* Call it before every case of the job that the device has. */
job_step policy_next_step(store_tx *tx, const device_info *dev, int64_t job_id,
                          const policy_memory *memory);

/* Call it after every case that was measured. */
void policy_remember(policy_memory *memory, const job_step *step, int64_t took_ns);
