/* untimed.h: how much an impl's set-up, `reset` and `collect` may cost and still stay out of its
 * measured time. They may copy and convert, which is bounded by the size of the tensors. */
#pragma once

#include "runner/steps.h"

typedef struct {
    double negligible_ns; /* beside the measured time */
    double moved_bytes;   /* the least that any impl must move, if the operator says so */
    double norm_error;    /* the largest of the answer's outputs */
    bool in_python;
    bool rounding_is_known, launch_rounds; /* by the CPU's inexact flag */
    bool answers_vary; /* between correct launches on one input, so that none can be compared */
} untimed_facts;

/* Where a step before the launch could have done work, this looks for signs that the launch does
 * none. It sets `too_fast` if the launch beats a kernel that only moves the operator's bytes. */
bool untimed_test_launch(steps *impl, untimed_facts *facts, outcome *out);

/* Raises `*allowed_ns` if `cost_ns` exceeds it and the step is shown to be harmless: to the cost of
 * copying, or to INFINITY if the step does not compute the answer. The tests may launch the impl on
 * the inputs of `round`. */
bool untimed_raise_allowance(steps *impl, const untimed_facts *facts, uint64_t round,
                             untimed_step step, double cost_ns, double *allowed_ns, outcome *out);
