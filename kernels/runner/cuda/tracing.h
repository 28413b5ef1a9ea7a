/* tracing.h: CUPTI's activity records. A runner starts tracing once and leaves it on, since
 * restarting it has given graphs wrong correlation ids. Only an in-process runner stops it. */
#pragma once

#include "base/error.h"
#include "runner/activity.h"

bool tracing_start(bool in_process, kb_error *err); /* does nothing if it is on */
void tracing_pause(bool paused);
void tracing_stop(void);
unsigned tracing_version(void);

/* Replaces `records` with all that has ended since the last call. Wait for the GPU first. */
void tracing_collect(activity_list *records);
