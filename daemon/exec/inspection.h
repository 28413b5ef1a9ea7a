/* inspection.h: turns a runner's reply to `inspect` into fields of the result that it is about. */
#pragma once

#include "exec/disassembly.h"

/* Adds `counters` or `counters_error`. Adds to `kernels` the longest kernels that `other`, the
 * other side's result or NULL, does not have too. */
void inspection_merge(cJSON *result, const cJSON *inspected, const cJSON *other,
                      disassembly *kernels);
