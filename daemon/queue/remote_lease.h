/* remote_lease.h: acquires and releases a device on another machine. Each Slurm job is recorded in
 * the store before it is submitted, so that it can be cancelled after a crash. A device's worker
 * calls it. */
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
} remote_lease;

/* Whether remote_lease_acquire() must come before the next case. */
bool remote_lease_is_needed(const remote_lease *lease);

typedef enum {
    REMOTE_LEASE_HELD,
    REMOTE_LEASE_STORE_FAILED, /* nothing was asked for */
    REMOTE_LEASE_FAILED,       /* or it was interrupted */
} remote_lease_status;

/* The job's next case may be another one afterwards. */
remote_lease_status remote_lease_acquire(remote_lease *lease, const store_job *job,
                                         const child_watch *watch, kb_error *err);

/* Ends a pool's allocation. An SSH host stays connected, to report when its GPU is free. */
void remote_lease_release(remote_lease *lease);

/* Between allocations: cancels the Slurm jobs that were left while Slurm was unreachable. False
 * while any remains. */
bool remote_lease_tidy(remote_lease *lease);

/* At the start: cancels what an earlier service has left in Slurm. */
bool remote_lease_sweep(const service *svc, kb_error *err);
