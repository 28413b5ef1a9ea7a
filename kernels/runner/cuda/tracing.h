/* tracing.h: CUPTI's activity records. A runner starts tracing once and leaves it on, since
 * restarting it has given graphs wrong correlation ids. Only an in-process runner stops it. */
#pragma once

#include "base/error.h"
#include "runner/activity.h"

bool tracing_start(bool in_process, kb_error *err); /* does nothing if it is on */
void tracing_pause(bool paused);
void tracing_stop(void);
unsigned tracing_version(void);

void *tracing_symbol(const char *name); /* of the CUPTI in use, or NULL */
const char *tracing_status_text(int status);

/* Until it is replaced by NULL, `report` is lent the cubin of each kernel that is launched. */
typedef void cubin_fn(uint32_t module_id, byte_span cubin);
void tracing_report_cubins(cubin_fn *report);

/* Replaces `records` with all that has ended since the last call. Wait for the GPU first. */
void tracing_collect(activity_list *records);
