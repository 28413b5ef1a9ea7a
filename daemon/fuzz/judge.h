/* judge.h: whether an input shows a fault of the impl, or is unfair: a correct kernel could fail it
 * too. */
#pragma once

#include "fuzz/probe.h"

/* One for each impl. Set the first four fields, and start the others from zero. */
typedef struct {
    prober *prober;
    const fuzz_input *ordinary; /* one of the suite's own, on which the plain math must pass */
    double limit_s;             /* for one launch with its checks */
    bool has_other_impls;
    bool looked_for_plain;
    const char *plain; /* the impl that is the plain math in working precision, or NULL */
} fuzz_judge;

typedef enum { INPUT_PASSED, INPUT_SKIPPED, INPUT_UNFAIR, INPUT_FAULT } input_verdict;

/* Launches it. `*seen` is the result, which the caller frees. */
input_verdict judge_input(fuzz_judge *self, const fuzz_input *input, probe *seen);

/* Whether its fault, `seen`, shows under two other seeds too, as it must for a row of a suite. */
bool judge_fault_repeats(fuzz_judge *self, const fuzz_input *input, const probe *seen);

bool judge_is_same_fault(const probe *a, const probe *b);
