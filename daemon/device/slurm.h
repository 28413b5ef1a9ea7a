/* slurm.h: what we ask of Slurm's commands. */
#pragma once

#include "config/remote_device.h"
#include "util/child_run.h"
#include "util/strv.h"

typedef struct {
    char text[48];
} slurm_name;

slurm_name slurm_new_name(void); /* one that no other job has */

/* Each adds the words that go before a command: to run it in a new allocation, which ends with it;
 * and to run it in one that exists, beside whatever else does. */
void slurm_add_allocation(strv *argv, const config_remote_device *pool, const char *name);
void slurm_add_step(strv *argv, const char *job_id);

/* Whether Slurm would take the pool's jobs. It submits none. */
bool slurm_check_pool(const config_remote_device *pool, kb_error *err);

/* Waits out a controller that is down, as for a restart, until a limit or an interrupt. */
void slurm_await_controller(const child_watch *watch);

/* Whether this message about a step says that srun could not start it. */
bool slurm_is_blamed_by(const char *failure);

/* False only where Slurm says so, as `err` then does: a controller that is down ends no job, and
 * is waited for. */
bool slurm_job_is_running(const char *job_id, const child_watch *watch, kb_error *err);

/* Succeeds also where there is no such job. */
bool slurm_cancel(const char *name, kb_error *err);
