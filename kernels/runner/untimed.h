/* untimed.h: how much an impl's set-up, `reset` and `collect` may cost and still stay out of its
 * figure. They may copy and convert, which is bounded by the size of the tensors. */
#pragma once

#include "runner/steps.h"

typedef struct {
    double negligible_ns; /* beside the figure */
    bool in_python;
    bool answers_vary; /* between right launches on one input, so that none can be compared */
} untimed_facts;

/* Raises `*allowed_ns` as far as `cost_ns` needs and the step deserves: to INFINITY where it is
 * shown not to make the answer. That may take launches on the inputs of `round`. */
bool untimed_raise_allowance(steps *impl, const untimed_facts *facts, uint64_t round,
                             untimed_step step, double cost_ns, double *allowed_ns, outcome *out);
