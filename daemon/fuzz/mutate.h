/* mutate.h: random inputs near a given one. All depend only on `random`, the generator's state. */
#pragma once

#include "fuzz/input.h"

uint32_t random_bits(uint64_t *random);
size_t random_below(uint64_t *random, size_t end);

/* Gives one of the params another value, within its limits, and returns that param's index. */
size_t mutate_param(fuzz_input *input, const number_params *params, uint64_t *random);

/* Alters one input or more. `is_fraction` has a member for each, as the runner's plan gives it. */
void mutate_values(fuzz_input *input, const cJSON *is_fraction, uint64_t *random);
