/* resize.h: changes an input's sizes until its plan has the size that is wanted. */
#pragma once

#include "fuzz/probe.h"

typedef struct {
    double bytes, flops;
} fuzz_budget;

bool budget_covers(fuzz_budget budget, const probe *plan);

/* Both start from `input` and its `plan`, replace them, and use only params that the impl accepts.
 * They may fall short, so look at the plan afterwards. */

/* Halves params at random, other than those whose bit is set in `kept`. */
void resize_within(prober *on, const number_params *params, uint32_t kept, fuzz_budget budget,
                   fuzz_input *input, probe *plan, uint64_t *random);

/* Grows params at random, until a tensor has more than this many elements. */
void resize_past(prober *on, const number_params *params, double elements, fuzz_input *input,
                 probe *plan, uint64_t *random);
