/* slurm.h: runs srun, squeue and scancel. */
#pragma once

#include "config/remote_device.h"
#include "util/child_run.h"
#include "util/strv.h"

typedef struct {
    char text[48];
} slurm_name;

slurm_name slurm_new_name(void); /* one that no other job has */

/* Each adds an srun prefix for a command. The first makes a new allocation that ends with the
 * command. The second adds a step to an existing allocation, beside its other steps. */
void slurm_add_allocation(strv *argv, const config_slurm *pool, const char *name);
void slurm_add_step(strv *argv, const config_slurm *pool, const char *job_id);

/* Whether Slurm would take the pool's jobs. It submits none. */
bool slurm_check_pool(const config_slurm *pool, kb_error *err);

/* Waits while the controller is down, as during a restart, up to a time limit or an interrupt. */
void slurm_await_controller(const child_watch *watch);

/* Whether this message about a step says that srun could not start it. */
bool slurm_step_failed_to_start(const char *failure);

/* False only if Slurm says that the job is over; `err` then has its state. Jobs survive an outage
 * of the controller, so this waits for the controller to return. */
bool slurm_job_is_running(const char *job_id, const child_watch *watch, kb_error *err);

/* Succeeds also where there is no such job. */
bool slurm_cancel(const char *name, kb_error *err);
