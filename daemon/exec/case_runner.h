/* case_runner.h: runs a checkout's cases on one device: operators through an executor, and scripts
 * by themselves. Threads use it as they would its executor (exec/executor.h). */
#pragma once

#include "exec/checkout.h"
#include "exec/executor.h"

typedef struct station station;

station *station_new(const device_info *dev, runner_log_fn *log, void *log_context);
void station_free(station *st); /* accepts NULL */

/* Says whose the next cases are, and ends the runner of the last ones. `co` is borrowed until the
 * next such call, and may be NULL to let go of it. `cache_root`, which may be NULL, gets a folder
 * of compiled and tuned kernels for the device's model; `retune` empties that. */
bool station_use(station *st, const checkout *co, const char *cache_root, bool retune,
                 kb_error *err);

/* As executor_open_both(), once both have their code where it runs. */
void station_open_both(station *own, station *other, const cJSON *bench_case);

/* As executor_run(), but `*results` is an array: one result, or any number above 0 for a script. */
executor_status station_run(station *st, const cJSON *bench_case, cJSON **results, kb_error *err);

/* The same where nothing else uses the device: after EXECUTOR_LOST it tries again by itself. */
executor_status station_run_alone(station *st, const cJSON *bench_case, cJSON **results,
                                  kb_error *err);

executor *station_executor(const station *st);
const device_info *station_device(const station *st);
const child_watch *station_watch(const station *st); /* its log and its interrupt */

void station_interrupt(station *st); /* any thread, or a signal handler */
void station_resume(station *st);
