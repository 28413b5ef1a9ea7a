/* throughput.h: a measured time against the work done and the device's limits. */
#pragma once

#include "runner/outcome.h"
#include "runner/settings.h"

/* Reads median_ns from the result. `limits` is what calibrating gave, or NULL. Returns whether that
 * is `too_fast`. */
bool throughput_report(const kb_plan *plan, int tensor_count, uint32_t omitted_outputs,
                       const kb_device *facts, const cJSON *limits, cache_mode cache, outcome *out);
