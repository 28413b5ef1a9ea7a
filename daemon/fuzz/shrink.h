/* shrink.h: makes a failing input smaller and plainer, while it fails in the same way. */
#pragma once

#include "fuzz/judge.h"

/* Replaces `input` and its result `seen`, until no step helps or the monotonic clock says stop. */
void fuzz_shrink(fuzz_judge *judge, const cJSON *op, fuzz_input *input, probe *seen,
                 int64_t deadline_ns);
