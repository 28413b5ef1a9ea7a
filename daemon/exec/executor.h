/* executor.h: runs cases on one device, and gives exactly one result for each, whatever the runner
 * does. It starts runners as needed and calibrates once in its life, so keep one for each device.
 * One thread runs cases; the functions marked "any thread" may be called meanwhile. */
#pragma once

#include "device/device.h"
#include "exec/disassembly.h"
#include "exec/runner/runner.h"
#include "model/case.h"

typedef struct executor executor;

/* `dev` must outlive it. `log`, which may be NULL, is called on the thread that runs cases with
 * what the runner prints and with notes on retries. */
executor *executor_new(const device_info *dev, runner_log_fn *log, void *log_context);
void executor_free(executor *ex); /* accepts NULL */

typedef enum {
    EXECUTOR_DONE,        /* the case has its result, good or bad */
    EXECUTOR_INTERRUPTED, /* the result is a `cancelled` skip; drop it to run the case later */
    EXECUTOR_NO_DEVICE,   /* the device cannot be opened: `err` and the skipped result say why */
    EXECUTOR_LOST, /* its allocation or its SSH host went away: drop the result and run the case
                      again */
} executor_status;

/* Sets the code for the next cases, and ends the current runner. NULL, the default, means the
 * built-in operators alone. `code` is borrowed until the next such call or executor_free(). */
void executor_set_code(executor *ex, const runner_code *code);

/* Always sets `*result`, which the caller frees: docs/reference/results.md, but for `id`, `run`,
 * `series`, `project`, `commit`, `branch` and `time`. */
executor_status executor_run(executor *ex, const bench_case *wanted, cJSON **result, kb_error *err);

/* Before `own` runs this case: if `other` has no runner, starts both runners in parallel.
 * Errors are ignored here; executor_run() meets them again and reports them. The Python runners of
 * later attempts start now too, and wait until the next executor_set_code(). */
void executor_open_both(executor *own, executor *other, const bench_case *wanted);

/* Prepares the case and launches it once, with CUPTI off, for a profiler in the launcher, such as
 * `ncu --profile-from-start off`. What that prints goes to the log.
 * False, with the cause in `err`, if it was not launched. */
bool executor_profile(executor *ex, const bench_case *wanted, kb_error *err);

/* Prepares the case again and adds its counters and code to `result`, its timed result, as
 * inspection_merge() does. False, with nothing added, for a result that has no kernels or was
 * inspected already, and after an interrupt. Call executor_release() before anything is timed
 * again. executor_run() does both for a case with `counters`. */
bool executor_inspect(executor *ex, const bench_case *wanted, cJSON *result, const cJSON *other,
                      disassembly *kernels);

/* Whether the runner that executor_probe() has left open, if any, can read hardware counters. */
bool executor_try_counters(executor *ex, kb_error *err);

/* Opens the device, and gives the runner's `software`, which the caller frees; or NULL. For a pool
 * it only asks whether Slurm would take a job. */
cJSON *executor_probe(executor *ex, kb_error *err);

/* The UUID of the pool's GPU that a runner has opened since executor_release(); else empty. */
const char *executor_gpu_uuid(const executor *ex);

/* Ends the runners, which frees the device. Call it after a job's last case. */
void executor_release(executor *ex);
void executor_release_both(executor *one, executor *other); /* at the same time */

/* Makes the next case calibrate again, for when another process may have disturbed calibration. */
void executor_forget_limits(executor *ex);

/* Any thread, or a signal handler. Ends the case in progress, and every later one at once, until
 * executor_resume(). */
void executor_interrupt(executor *ex);
void executor_resume(executor *ex);

/* Any thread. How many of the processes on the device may be ours. */
int executor_runners_alive(const executor *ex);
