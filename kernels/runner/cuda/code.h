/* code.h: which machine code a call launched. A name does not tell, since Triton gives every
 * configuration of a kernel the same one. So CUPTI is asked for the cubin of each launch. */
#pragma once

#include "runner/activity.h"

/* Makes one untimed call, and remembers its cubins in place of the last call's. */
bool code_watch(const workload *work, outcome *out);

/* Sets `code_hash` and `local_bytes` in those kernels of a call like the watched one whose code is
 * known. */
void code_identify(activity *launches, size_t count);

/* Adds the instructions of those kernels to `by_hash`, as `arch` and `base64`. */
void code_export(const activity *launches, size_t count, cJSON *by_hash);
