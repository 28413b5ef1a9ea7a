/* passes.h: what the runner does to each element of a tensor, written once for the host's loops
 * and the GPU's kernels. */
#pragma once

#include "base/values.h"
#include "kbench_math.h"

#define NO_ELEMENT INT64_MAX

KB_FUNCTION uint64_t pass_load_bits(const void *data, int64_t offset, int width)
{
    return width == 4   ? ((const uint32_t *)data)[offset]
           : width == 2 ? ((const uint16_t *)data)[offset]
           : width == 1 ? ((const uint8_t *)data)[offset]
                        : ((const uint64_t *)data)[offset];
}

KB_FUNCTION void pass_fill(const kb_view *view, int64_t element, int width, uint64_t bits)
{
    const int64_t offset = kb_offset(view, element);
    if (width == 4)
        ((uint32_t *)view->data)[offset] = (uint32_t)bits;
    else if (width == 2)
        ((uint16_t *)view->data)[offset] = (uint16_t)bits;
    else if (width == 1)
        ((uint8_t *)view->data)[offset] = (uint8_t)bits;
    else
        ((uint64_t *)view->data)[offset] = bits;
}

KB_FUNCTION void pass_draw(const kb_view *view, int64_t element, kb_draw draw, uint64_t seed)
{
    const double x = draw.distribution == KB_NORMAL    ? kb_random_normal(seed, (uint64_t)element)
                     : draw.distribution == KB_UNIFORM ? kb_random_uniform(seed, (uint64_t)element)
                                                       : 0;
    kb_store(view, element, draw.offset + draw.scale * x);
}

typedef struct {
    value_kind kind;
    double amount, high;
    double origin, unit; /* the offset and the scale that the tensor was drawn with */
    uint64_t seed;
} alteration;

KB_FUNCTION void pass_alter(const kb_view *view, int64_t element, const alteration *how)
{
    const double chance = kb_random_uniform(how->seed, (uint64_t)element);
    const double units = how->amount * how->unit;
    double x = kb_load_at(view->data, view->dtype, kb_offset(view, element));
    switch (how->kind) {
    case VALUES_SCALE:
        x *= how->amount;
        break;
    case VALUES_MEAN:
        x += units;
        break;
    case VALUES_ZEROS:
        x = chance < how->amount ? 0 : x;
        break;
    case VALUES_TIES:
        x = how->origin + units * rint((x - how->origin) / units);
        break;
    case VALUES_OUTLIER:
        x = (uint64_t)element == how->seed % (uint64_t)view->end ? how->origin + units : x;
        break;
    case VALUES_RANGE:
        x = how->amount + (how->high - how->amount) * chance;
        break;
    case VALUES_PERTURB:
        x *= chance < 0.5 ? 1 - how->amount : 1 + how->amount;
        break;
    }
    kb_store(view, element, x);
}

/* Scanning: what can be said of a tensor without a reference. */

typedef struct {
    int width;
    uint64_t pattern;    /* the poison or guard value to count */
    bool allow_infinite; /* so that only NaN counts as not finite */
} scan_query;

typedef struct {
    uint64_t hash; /* of every bit and its position */
    int64_t pattern_count, first_pattern, first_other;
    int64_t nonfinite_count, first_nonfinite;
} scan_totals;

KB_FUNCTION scan_totals scan_nothing(void)
{
    const scan_totals totals = {0, 0, NO_ELEMENT, NO_ELEMENT, 0, NO_ELEMENT};
    return totals;
}

KB_FUNCTION int64_t pass_earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

KB_FUNCTION void pass_scan(const kb_view *view, int64_t element, scan_query query,
                           scan_totals *totals)
{
    const int64_t offset = kb_offset(view, element);
    const uint64_t bits = pass_load_bits(view->data, offset, query.width);
    totals->hash += kb_random_bits(bits, (uint64_t)element);
    if (bits == query.pattern) {
        totals->pattern_count++;
        totals->first_pattern = pass_earlier(totals->first_pattern, element);
    } else {
        totals->first_other = pass_earlier(totals->first_other, element);
    }
    const double value = kb_load_at(view->data, view->dtype, offset);
    if (isnan(value) || (isinf(value) && !query.allow_infinite)) {
        totals->nonfinite_count++;
        totals->first_nonfinite = pass_earlier(totals->first_nonfinite, element);
    }
}

KB_FUNCTION void scan_merge(scan_totals *into, const scan_totals *from)
{
    into->hash += from->hash;
    into->pattern_count += from->pattern_count;
    into->nonfinite_count += from->nonfinite_count;
    into->first_pattern = pass_earlier(into->first_pattern, from->first_pattern);
    into->first_other = pass_earlier(into->first_other, from->first_other);
    into->first_nonfinite = pass_earlier(into->first_nonfinite, from->first_nonfinite);
}

/* Spot checks: copying one element from each of many equal parts of a tensor. */

#define SPOT_COUNT 256

typedef struct {
    kb_view view;
    int width;
    uint64_t seed;
    uint64_t *bits; /* one for each place */
} spot_query;

KB_FUNCTION int64_t pass_spot_element(const spot_query *query, int place)
{
    const double share = (place + kb_random_uniform(query->seed, (uint64_t)place)) / SPOT_COUNT;
    return pass_earlier((int64_t)(share * (double)query->view.end), query->view.end - 1);
}

KB_FUNCTION void pass_copy_spot(const spot_query *query, int place)
{
    const int64_t offset = kb_offset(&query->view, pass_spot_element(query, place));
    query->bits[place] = pass_load_bits(query->view.data, offset, query->width);
}

/* Comparing a sample with the first one, to keep the sample that is farthest from it. */

/* A distance has the leading bits of a float above the offset of its element, so that one maximum
 * finds both. It is 0 only for equal bits. */
#define DISTANCE_OFFSET_BITS 40
#define DISTANCE_OFFSET_MASK (((uint64_t)1 << DISTANCE_OFFSET_BITS) - 1)

typedef struct {
    char *now, *first, *farthest; /* aligned to 16 bytes at least */
    int64_t count;                /* of elements, with the gaps of a strided tensor */
    kb_dtype dtype;
    int width;
    double rtol, atol; /* give the unit of a distance, so that those of two parts compare */
} compared_part;

typedef struct {
    uint64_t current[KB_MAX_TENSORS]; /* the largest distance in each part, while it is compared */
    uint64_t distances[KB_MAX_TENSORS];
    uint64_t score; /* the largest of those */
    int64_t sample_number;
} farthest_sample;

typedef struct {
    compared_part parts[KB_MAX_TENSORS];
    int count;
    int64_t sample_number;
    farthest_sample *farthest; /* in the device's memory */
} sample_comparison;

/* The largest distance among elements `begin` to `end`. */
KB_FUNCTION uint64_t pass_distance(const compared_part *part, int64_t begin, int64_t end)
{
    const int width = part->width;
    uint64_t largest = 0;
    for (int64_t i = begin; i < end; i++) {
        if (pass_load_bits(part->now, i, width) == pass_load_bits(part->first, i, width))
            continue;
        const double first = kb_load_at(part->first, part->dtype, i);
        const double error = fabs(kb_load_at(part->now, part->dtype, i) - first);
        const double allowed = part->atol + part->rtol * fabs(first);
        const float size = (float)(allowed > 0 ? error / allowed : error);
        uint32_t bits;
        memcpy(&bits, &size, sizeof bits); /* NaN sorts above infinity. */
        const uint64_t distance =
            (uint64_t)((bits & INT32_MAX) >> 7 | 1) << DISTANCE_OFFSET_BITS | (uint64_t)i;
        largest = distance > largest ? distance : largest;
    }
    return largest;
}

KB_FUNCTION void pass_rank_sample(const sample_comparison *pair)
{
    farthest_sample *farthest = pair->farthest;
    uint64_t score = 0;
    for (int i = 0; i < pair->count; i++)
        score = farthest->current[i] > score ? farthest->current[i] : score;
    for (int i = 0; i < pair->count; i++) {
        if (score > farthest->score)
            farthest->distances[i] = farthest->current[i];
        farthest->current[i] = 0;
    }
    if (score > farthest->score) {
        farthest->score = score;
        farthest->sample_number = pair->sample_number;
    }
}

/* Comparing with the reference, block by block so that a local fault cannot hide in the norm. */

#define ERROR_BLOCK_ELEMENTS 4096
#define MIN_BINADE (-10)

typedef struct {
    kb_view got;
    const double *expected; /* for the elements from `first` on */
    int64_t first, count;
    kb_tolerance tolerance;
    uint64_t seed;  /* of the weights in `sketch` */
    double ceiling; /* unless 0, elements whose reference is this large are left out */
} comparison;

typedef struct {
    double error_squares, expected_squares;
    double max_abs_error, max_rel_error;
    double worst_score; /* its error over what is allowed; its error where no bound applies */
    double worst_got, worst_expected;
    int64_t worst_element;
    int64_t count, nonzero_count, zero_would_pass_count;
    double error_times_expected; /* signed, so that it shows a factor common to all elements */
    double largest_expected;     /* in magnitude, of the finite ones */
    int64_t expected_nan_count, expected_infinite_count;
    double expected_sum, min_expected, max_expected; /* of the finite ones */
    double sketch[2]; /* sums of those with random weights, which nearly any change to them moves */
    uint64_t
        binades; /* bit i: one has the exponent MIN_BINADE + i; the last bit, or a higher one */
} error_totals;

KB_FUNCTION error_totals errors_nothing(void)
{
    const error_totals totals = {0, 0, 0, 0, -1, 0, 0,        NO_ELEMENT, 0,      0,
                                 0, 0, 0, 0, 0,  0, INFINITY, -INFINITY,  {0, 0}, 0};
    return totals;
}

KB_FUNCTION void errors_merge(error_totals *into, const error_totals *from)
{
    into->error_squares += from->error_squares;
    into->expected_squares += from->expected_squares;
    if (from->max_abs_error > into->max_abs_error)
        into->max_abs_error = from->max_abs_error;
    if (from->max_rel_error > into->max_rel_error)
        into->max_rel_error = from->max_rel_error;
    if (from->worst_score > into->worst_score ||
        (from->worst_score == into->worst_score && from->worst_element < into->worst_element)) {
        into->worst_score = from->worst_score;
        into->worst_got = from->worst_got;
        into->worst_expected = from->worst_expected;
        into->worst_element = from->worst_element;
    }
    into->count += from->count;
    into->nonzero_count += from->nonzero_count;
    into->zero_would_pass_count += from->zero_would_pass_count;
    into->error_times_expected += from->error_times_expected;
    if (from->largest_expected > into->largest_expected)
        into->largest_expected = from->largest_expected;
    into->expected_nan_count += from->expected_nan_count;
    into->expected_infinite_count += from->expected_infinite_count;
    into->expected_sum += from->expected_sum;
    if (from->min_expected < into->min_expected)
        into->min_expected = from->min_expected;
    if (from->max_expected > into->max_expected)
        into->max_expected = from->max_expected;
    into->sketch[0] += from->sketch[0];
    into->sketch[1] += from->sketch[1];
    into->binades |= from->binades;
}

KB_FUNCTION void pass_compare(const comparison *pair, int64_t i, error_totals *totals)
{
    error_totals one;
    one.worst_element = pair->first + i;
    one.worst_got =
        kb_load_at(pair->got.data, pair->got.dtype, kb_offset(&pair->got, one.worst_element));
    one.worst_expected = pair->expected[i];

    /* Equal infinities agree. Any other value that is not finite is infinitely wrong. */
    const double difference = fabs(one.worst_got - one.worst_expected);
    const double error = one.worst_got == one.worst_expected ? 0
                         : isnan(difference)                 ? (double)INFINITY
                                                             : difference;
    const double size = isfinite(one.worst_expected) ? fabs(one.worst_expected) : 0;
    if (pair->ceiling > 0 && size >= pair->ceiling)
        return;
    const bool bounded = pair->tolerance.rtol >= 0;
    const double allowed = pair->tolerance.atol + pair->tolerance.rtol * size;

    one.error_squares = error * error;
    one.expected_squares = size * size;
    one.max_abs_error = error;
    one.max_rel_error = size > 0 ? error / size : 0;
    one.worst_score = error == 0 || !bounded ? error : error / allowed;
    one.count = 1;
    one.nonzero_count = size > 0;
    one.zero_would_pass_count = size > 0 && (!bounded || size <= allowed);
    one.error_times_expected =
        size > 0 ? (one.worst_got - one.worst_expected) * one.worst_expected : 0;
    one.largest_expected = size;
    one.expected_nan_count = isnan(one.worst_expected) != 0;
    one.expected_infinite_count = isinf(one.worst_expected) != 0;
    const bool finite = isfinite(one.worst_expected);
    const uint64_t weights = kb_random_bits(pair->seed, (uint64_t)one.worst_element);
    one.expected_sum = finite ? one.worst_expected : 0;
    one.min_expected = finite ? one.worst_expected : (double)INFINITY;
    one.max_expected = finite ? one.worst_expected : -(double)INFINITY;
    one.sketch[0] = one.expected_sum * (int32_t)weights * 0x1p-31;
    one.sketch[1] = one.expected_sum * (int32_t)(weights >> 32) * 0x1p-31;
    const int binade = size > 0 ? ilogb(size) - MIN_BINADE : -1;
    one.binades = binade < 0 ? 0 : (uint64_t)1 << (binade < 63 ? binade : 63);
    errors_merge(totals, &one);
}
