/* judge.h: what became of one case. */
#pragma once

#include "compare/compare_case.h"
#include "compare/input.h"

typedef struct {
    const compare_input *input;
    double z;              /* from significance_z(), for the whole comparison */
    bool nothing_compared; /* no case is good on both sides */
} judge_context;

/* Fills in a case from its `base`, `head` and `counterpart`. `retired` says that the head's suite
 * no longer has the case. */
void judge_case(compare_case *item, bool retired, const judge_context *context);
