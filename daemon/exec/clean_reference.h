/* clean_reference.h: a Python reference runs in the candidates' process, where their code can patch
 * what it calls. So a runner that has not loaded them computes it again, on the input that decided
 * the result, and the two sketches are compared. */
#pragma once

#include "exec/executor.h"

/* As executor_run(). A result whose reference differs there becomes a `mismatch`, and one that
 * cannot be compared is `unchecked`. */
executor_status clean_reference_run(executor *ex, const device_info *dev, const bench_case *wanted,
                                    cJSON **result, kb_error *err);
