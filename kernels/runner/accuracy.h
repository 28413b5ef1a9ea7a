/* accuracy.h: from errors block by block to a judgement of one output. Pure functions. */
#pragma once

#include "runner/passes.h"

/* Rounding errors vary from block to block, so one block may be this far above the whole's bound.
 */
#define BLOCK_NORM_SLACK 3.0

typedef enum { BOUND_ELEMENT, BOUND_NORM, BOUND_BLOCK } accuracy_bound;

typedef struct {
    error_totals totals;
    double norm_error, block_error;
    double tolerance_used; /* above 1 fails */
    accuracy_bound tightest;
    double zeros_pass_share; /* of the elements that should not be zero */
} accuracy;

accuracy accuracy_judge(const error_totals *blocks, size_t count, kb_tolerance tolerance);
