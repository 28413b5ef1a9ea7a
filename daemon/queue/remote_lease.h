/* remote_lease.h: takes and gives back a device that is not on this machine, and keeps the record
 * by which no Slurm job of ours is ever forgotten. A device's worker calls it. */
#pragma once

#include "device/slurm.h"
#include "service/service.h"
#include "store/runs/jobs.h"

/* Start with `name` empty. */
typedef struct {
    const service *svc;
    const device_info *dev;
    slurm_name name; /* of the allocation in hand */
    bool is_tidy;    /* no earlier one is left in Slurm */
} reach;

/* Whether reach_acquire() must come before the next case. */
bool reach_is_needed(const reach *to);

typedef enum {
    REACH_HELD,
    REACH_STORE_FAILED, /* nothing was asked for */
    REACH_FAILED,       /* or it was interrupted */
} reach_status;

/* The job's next case may be another one afterwards. */
reach_status reach_acquire(reach *to, const store_job *job, const child_watch *watch,
                           kb_error *err);

/* Ends a pool's allocation. A box stays connected, which tells when others have left its GPU. */
void reach_release(reach *to);

/* Between allocations: cancels those that could not be while Slurm was out of reach. False while
 * any is left. */
bool reach_tidy(reach *to);

/* At the start: cancels what an earlier service has left in Slurm. */
bool reach_sweep(const service *svc, kb_error *err);
