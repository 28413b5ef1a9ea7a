/* judge.h: what became of one case. */
#pragma once

#include "compare/compare.h"

/* Fills in a case from its `base` and `head`. `z` is from significance_z(). */
void judge_case(compare_case *item, const compare_input *input, double z);
