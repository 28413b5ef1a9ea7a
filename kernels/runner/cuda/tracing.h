/* tracing.h: CUPTI's activity records. Tracing starts once and stays on, since restarting it has
 * given graphs wrong correlation ids. */
#pragma once

#include "base/error.h"
#include "runner/activity.h"

bool tracing_start(kb_error *err);
unsigned tracing_version(void);

/* Replaces `records` with all that has ended since the last call. Wait for the GPU first. */
void tracing_collect(activity_list *records);
