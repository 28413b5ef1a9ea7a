#include "runner/accuracy.h"

static double ratio(double part, double whole)
{
    return part == 0 ? 0 : part / whole;
}

/* A block of small values is held to the typical size, not its own: a sum that cancels keeps the
 * rounding errors of its terms. */
static double worst_block_error(const error_totals *blocks, size_t count, const error_totals *all)
{
    const double mean_square = ratio(all->expected_squares, (double)all->count);
    double worst = 0;
    for (size_t i = 0; i < count; i++) {
        const double typical = mean_square * fmin((double)all->count, ERROR_BLOCK_ELEMENTS);
        worst =
            fmax(worst, ratio(blocks[i].error_squares, fmax(blocks[i].expected_squares, typical)));
    }
    return sqrt(worst);
}

static void apply_bound(accuracy *judged, accuracy_bound bound, double used)
{
    if (isnan(used))
        used = INFINITY;
    if (used > judged->tolerance_used) {
        judged->tolerance_used = used;
        judged->tightest = bound;
    }
}

accuracy accuracy_judge(const error_totals *blocks, size_t count, kb_tolerance tolerance)
{
    accuracy judged = {.totals = errors_nothing()};
    const error_totals *all = &judged.totals;
    for (size_t i = 0; i < count; i++)
        errors_merge(&judged.totals, &blocks[i]);
    judged.norm_error = sqrt(ratio(all->error_squares, all->expected_squares));
    judged.block_error = worst_block_error(blocks, count, all);

    if (tolerance.rtol >= 0 || isinf(all->worst_score))
        apply_bound(&judged, BOUND_ELEMENT, all->worst_score);
    if (tolerance.norm >= 0) {
        apply_bound(&judged, BOUND_NORM, ratio(judged.norm_error, tolerance.norm));
        apply_bound(&judged, BOUND_BLOCK,
                    ratio(judged.block_error, BLOCK_NORM_SLACK * tolerance.norm));
    }
    /* Zeros have a norm error of exactly 1. */
    if (tolerance.norm < 0 || tolerance.norm >= 1)
        judged.zeros_pass_share =
            ratio((double)all->zero_would_pass_count, (double)all->nonzero_count);
    return judged;
}
