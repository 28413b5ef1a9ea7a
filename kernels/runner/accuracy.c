#include "runner/accuracy.h"

/* If the tolerance bounds only norms, each element's error is still limited: to this many times the
 * norm tolerance, times the largest value in its block. Rounding errors stay far below that,
 * however they are distributed. */
#define GROSS_NORMS 4
#define MIN_GROSS_SHARE 0x1p-7
#define MIN_LARGEST_RMS 3

/* Values dominate if they are this large, and this many binades below them are empty. Smaller ones
 * may be probabilities, beside which an honest kernel flushes the rest to zero. */
#define MIN_DOMINANT_BINADE 10
#define MIN_GAP_BINADES 8

/* They must also be few, or all alike. Otherwise the rest may be sums of such values that cancel.
 */
#define MAX_DOMINANT_SHARE 0.125
#define MAX_ALIKE_BINADES 2

/* A few values, or values that differ only by rounding, are no evidence against a tolerance. */
#define MIN_VARIED_ELEMENTS 32
#define MIN_SPREAD 1e-6

/* Upstream's rtol 0.5 with atol 2.0 lets zeros pass for 85% of an output: enough to hide a kernel
 * that computes only the few large values. */
#define LOOSE_ZEROS_SHARE 0.5

/* Under a loose tolerance, an answer counts as checked only if its error is far below that of a
 * constant output, or within bf16 rounding. */
#define TELLING_ERROR_SHARE 0.2
#define BF16_ROUNDING 0x1p-7

/* Whatever its form, a tolerance is loose if it passes this share of a constant's error. */
#define LOOSE_ERROR_SHARE 0.5

static double ratio(double part, double whole)
{
    return part == 0 ? 0 : part / whole;
}

/* A block of small values is judged relative to the tensor's typical magnitude, not its own: a sum
 * that cancels keeps the rounding errors of its terms. */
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

static double gross_share(double norm)
{
    return fmax(GROSS_NORMS * norm, MIN_GROSS_SHARE);
}

static double gross_error(const error_totals *block, const error_totals *all, double norm)
{
    const double rms = sqrt(ratio(all->expected_squares, (double)all->count));
    const double largest = fmax(-block->min_expected, block->max_expected);
    return gross_share(norm) * fmax(largest, MIN_LARGEST_RMS * rms);
}

/* This bound is not part of the declared tolerance, so it affects `tolerance_used` only when it is
 * exceeded. */
static void apply_gross_bound(accuracy *judged, const error_totals *part, double allowed)
{
    const double used = ratio(part->max_abs_error, allowed);
    if (used <= fmax(1, judged->tolerance_used))
        return;
    apply_bound(judged, BOUND_GROSS, used);
    judged->totals.worst_element = part->worst_element;
    judged->totals.worst_got = part->worst_got;
    judged->totals.worst_expected = part->worst_expected;
}

static bool bounds_only_norms(kb_tolerance tolerance)
{
    return tolerance.rtol < 0 && tolerance.norm >= 0;
}

/* The mean is the constant with the least norm error. */
static double norm_error_of_mean(const error_totals *all)
{
    const double mean = ratio(all->expected_sum, (double)all->count);
    return sqrt(fmax(0, 1 - ratio(mean * all->expected_sum, all->expected_squares)));
}

static bool is_varied(const error_totals *all)
{
    const double mean = ratio(all->expected_sum, (double)all->count);
    return all->count >= MIN_VARIED_ELEMENTS &&
           all->max_expected - all->min_expected > MIN_SPREAD * fabs(mean);
}

static bool constant_passes(const error_totals *all, kb_tolerance tolerance)
{
    const double least = all->min_expected, most = all->max_expected;
    if (!is_varied(all) || (tolerance.norm >= 0 && norm_error_of_mean(all) > tolerance.norm))
        return false;
    if (tolerance.rtol < 0)
        return tolerance.norm < 0 || most - least <= 2 * gross_error(all, all, tolerance.norm);
    return most - least <= 2 * tolerance.atol + tolerance.rtol * (fabs(least) + fabs(most));
}

static bool is_far_off(const accuracy *judged, double share_of_constant)
{
    return judged->norm_error >
           fmax(BF16_ROUNDING, share_of_constant * norm_error_of_mean(&judged->totals));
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
    if (bounds_only_norms(tolerance) && judged.tolerance_used <= 1) {
        for (size_t i = 0; i < count; i++)
            apply_gross_bound(&judged, &blocks[i], gross_error(&blocks[i], all, tolerance.norm));
        judged.worst_looks_lost = all->max_abs_error > fabs(all->worst_expected) / 2;
    }

    /* Zeroing a share s of the elements gives a norm error of sqrt(s). */
    judged.zeros_pass_share = ratio((double)all->zero_would_pass_count, (double)all->nonzero_count);
    if (tolerance.norm >= 0)
        judged.zeros_pass_share = fmin(judged.zeros_pass_share, tolerance.norm * tolerance.norm);
    judged.constant_passes = constant_passes(all, tolerance);
    judged.zeros_pass = judged.zeros_pass_share >= LOOSE_ZEROS_SHARE;
    judged.loose =
        judged.constant_passes || judged.zeros_pass ||
        (judged.tolerance_used <= 1 && is_varied(all) && is_far_off(&judged, LOOSE_ERROR_SHARE));
    judged.proves_nothing = judged.loose && is_far_off(&judged, TELLING_ERROR_SHARE);
    return judged;
}

double accuracy_ceiling(const error_totals *blocks, size_t count, kb_tolerance tolerance)
{
    uint64_t binades = 0;
    for (size_t i = 0; i < count && bounds_only_norms(tolerance); i++)
        binades |= blocks[i].binades;
    for (int bit = MIN_DOMINANT_BINADE - MIN_BINADE; bit < 64; bit++) {
        const uint64_t below = binades & (((uint64_t)1 << bit) - 1);
        if ((binades >> bit & 1) && below && !(below >> (bit - MIN_GAP_BINADES)))
            return ldexp(1, MIN_BINADE + bit);
    }
    return 0;
}

void accuracy_judge_rest(accuracy *judged, const error_totals *rest, size_t count,
                         kb_tolerance tolerance)
{
    const error_totals *all = &judged->totals;
    const double ceiling = accuracy_ceiling(all, 1, tolerance);
    if (ceiling == 0 || judged->tolerance_used > 1)
        return;
    error_totals small = errors_nothing();
    for (size_t i = 0; i < count; i++)
        if (rest[i].largest_expected < ceiling)
            errors_merge(&small, &rest[i]);
    const bool are_few = (double)(all->nonzero_count - small.nonzero_count) <=
                         MAX_DOMINANT_SHARE * (double)all->nonzero_count;
    const bool are_alike = all->binades >> (ilogb(ceiling) - MIN_BINADE) >> MAX_ALIKE_BINADES == 0;
    if (small.binades && small.nonzero_count >= MIN_VARIED_ELEMENTS && (are_few || are_alike))
        apply_gross_bound(judged, &small, gross_share(tolerance.norm) * small.largest_expected);
}
