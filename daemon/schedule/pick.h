/* pick.h: what a device does next. All of the queue's policy is here; worker.c only carries it
 * out. */
#pragma once

#include "device/device.h"
#include "store/jobs.h"

/* The queued job that the device should take now, if any. */
store_job pick_job(store_tx *tx, const device_info *dev);

typedef enum {
    STEP_MEASURE, /* `pending` is the case, and the caller frees its definition */
    STEP_YIELD,   /* the job goes back in the queue, to carry on later or elsewhere */
    STEP_FINISH,  /* every case has its result */
    STEP_LEAVE,   /* somebody else has ended the job */
} step_kind;

typedef struct {
    step_kind kind;
    const char *yields_to; /* for the log */
    store_case pending;
    int64_t cases_done, cases;
} job_step;

/* Asked before every case of the job that the device has. */
job_step pick_step(store_tx *tx, const device_info *dev, int64_t job_id);

/* The model whose jobs the device takes; NULL where it takes only those that name it. */
const char *pick_model_served(const device_info *dev);
