/* case_runner.h: runs a checkout's cases on one device: operators through an executor, and scripts
 * by themselves. Threads use it as they would its executor (exec/executor.h). */
#pragma once

#include "exec/executor.h"
#include "exec/project/checkout.h"

typedef struct case_runner case_runner;

case_runner *case_runner_new(const device_info *dev, runner_log_fn *log, void *log_context);
void case_runner_free(case_runner *cr); /* accepts NULL */

/* Sets the checkout for the next cases, and ends the current runner. `co` is borrowed until the
 * next such call, and may be NULL. `cache_root`, which may be NULL, gets a folder
 * of compiled and tuned kernels for the device's model; `retune` empties that. */
bool case_runner_use(case_runner *cr, const checkout *co, const char *cache_root, bool retune,
                     kb_error *err);

/* As executor_open_both(), once both have their code where it runs. */
void case_runner_open_both(case_runner *own, case_runner *other, const bench_case *wanted);

/* As executor_run(), but `*results` is an array: one result, or any number above 0 for a script. */
executor_status case_runner_run(case_runner *cr, const bench_case *wanted, cJSON **results,
                                kb_error *err);

/* The same for a caller with no queue: after EXECUTOR_LOST it acquires the device and retries. */
executor_status case_runner_run_alone(case_runner *cr, const bench_case *wanted, cJSON **results,
                                      kb_error *err);

const char *case_runner_cache_folder(const case_runner *cr); /* or NULL */
const runner_code *case_runner_code(const case_runner *cr);  /* or NULL */
executor *case_runner_executor(const case_runner *cr);
const device_info *case_runner_device(const case_runner *cr);
const child_watch *case_runner_watch(const case_runner *cr); /* its log and its interrupt */

void case_runner_interrupt(case_runner *cr); /* any thread, or a signal handler */
void case_runner_resume(case_runner *cr);
