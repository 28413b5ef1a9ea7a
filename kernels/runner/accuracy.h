/* accuracy.h: from errors block by block to a judgement of one output. Pure functions. */
#pragma once

#include "runner/passes.h"

/* Rounding errors vary from block to block, so one block may be this far above the whole's bound.
 */
#define BLOCK_NORM_SLACK 3.0

typedef enum { BOUND_ELEMENT, BOUND_NORM, BOUND_BLOCK, BOUND_GROSS } accuracy_bound;

/* Tells one reference from another on the same inputs. */
typedef struct {
    int64_t elements;
    double norm, sums[2];
} reference_sketch;

typedef struct {
    error_totals totals;
    double norm_error, block_error;
    double tolerance_used; /* above 1 fails */
    accuracy_bound tightest;
    double zeros_pass_share; /* of the elements that should not be zero */
    bool constant_passes;    /* although the reference is not constant */
    bool zeros_pass;         /* for most of the output */
    bool loose;              /* either does, or this answer passes and is little better */
    bool proves_nothing;     /* it is loose, and the answer is far from the reference */
    bool worst_looks_lost; /* only norms are bounded, and the worst element is off by half its size
                            */
    reference_sketch sketch;
} accuracy;

accuracy accuracy_judge(const error_totals *blocks, size_t count, kb_tolerance tolerance);

/* Where only norms are bounded, values far above all others, such as a mask's -1e9, would hide any
 * error in the rest. Gives a magnitude between the two groups, or 0 if there are no such values. */
double accuracy_ceiling(const error_totals *blocks, size_t count, kb_tolerance tolerance);

/* Bounds the elements below that ceiling by their own scale. `rest` is the same blocks, compared
 * with the ceiling of their window. */
void accuracy_judge_rest(accuracy *judged, const error_totals *rest, size_t count,
                         kb_tolerance tolerance);
