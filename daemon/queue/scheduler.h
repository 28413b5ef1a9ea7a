/* scheduler.h: queues the configuration's schedules when their times come. A time missed while
 * the service was down runs once, and a time is skipped while the previous run has not ended. */
#pragma once

#include "service/service.h"

typedef struct scheduler scheduler;

/* Checks every schedule; an error gives its place in the configuration. */
scheduler *scheduler_new(const service *svc, kb_error *err);

/* Queues what was missed before it returns, then goes on in a thread. */
bool scheduler_start(scheduler *table, kb_error *err);
void scheduler_free(scheduler *table); /* stops it first; accepts NULL */

/* Any thread. Every schedule, as GET schedules shows them. */
cJSON *scheduler_list(const scheduler *table);

/* Any thread. `cron`, `time_zone` and `next_time` for each schedule of the built-in suite. */
cJSON *scheduler_describe(const scheduler *table, const char *suite_name);
