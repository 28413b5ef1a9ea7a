/* Puts a series on the scale that the model works on, and finds the timer's tick in it. */
#include <stdlib.h>

#include "base/alloc.h"
#include "stats/changepoint/model.h"

/* Rounding to ticks adds 0.29 of one; a level near the middle of two flickers by up to 0.5. */
static const double SIGMA_PER_TICK = 0.4;
/* Structure this far under the minimum change is not worth modelling. */
static const double SIGMA_PER_MIN_CHANGE = 0.1;
static const double MIN_SIGMA = 1e-9;

/* A tick is recognised from excursions to the next value that are too short to be levels. Flat
 * levels alone are no evidence, or the only step of a noiseless series would be mistaken for its
 * tick. */
static double find_tick(const double *value, size_t count)
{
    double tick = INFINITY;
    size_t ties = 0, flickers = 0;
    for (size_t t = 1; t < count; t++) {
        if (value[t] == value[t - 1])
            ties++;
        else
            tick = fmin(tick, fabs(value[t] - value[t - 1]));
    }
    if (ties < count / 8)
        return 0;
    for (size_t t = 1; t < count; t++) {
        const double ticks = fabs(value[t] - value[t - 1]) / tick;
        if (ticks < 8 && fabs(ticks - round(ticks)) > 0.1)
            return 0;
        const bool returns = (t + 1 < count && value[t + 1] == value[t - 1]) ||
                             (t + 2 < count && value[t + 2] == value[t - 1]);
        flickers += round(ticks) == 1 && (returns || t < MIN_LEVEL_LENGTH);
    }
    return flickers ? tick : 0;
}

/* Dividing by a power of two is exact, and keeps sums and squares within range. */
static void choose_scale(history *h)
{
    double low = INFINITY, high = -INFINITY;
    for (size_t t = 0; t < h->count; t++) {
        low = fmin(low, h->value[t]);
        high = fmax(high, h->value[t]);
    }
    const double largest = fmax(fabs(low), fabs(high));
    h->unit = h->count && largest > 0 ? ldexp(high < 0 ? -1 : 1, ilogb(largest)) : 1;
    h->lowest = fmin(low / h->unit, high / h->unit);
    h->highest = fmax(low / h->unit, high / h->unit);
    h->logarithmic = h->lowest > 0;
}

history history_new(const double *values, size_t count, double min_change, double known_tick)
{
    history h = {
        .index = alloc_zeroed(count + 1, sizeof *h.index),
        .value = alloc_zeroed(count + 1, sizeof *h.value),
        .y = alloc_zeroed(count + 1, sizeof *h.y),
        .min_sigma = alloc_zeroed(count + 1, sizeof *h.min_sigma),
    };
    for (size_t i = 0; i < count; i++) {
        if (isfinite(values[i])) {
            h.index[h.count] = i;
            h.value[h.count++] = values[i];
        }
    }
    choose_scale(&h);
    for (size_t t = 0; t < h.count; t++)
        h.value[t] /= h.unit;
    h.seen_tick = find_tick(h.value, h.count);

    const double tick = fmax(h.seen_tick, known_tick / fabs(h.unit));
    for (size_t t = 0; t < h.count; t++) {
        h.y[t] = h.logarithmic ? log(h.value[t]) : h.value[t];
        const double of_tick = SIGMA_PER_TICK * fmin(h.logarithmic ? tick / h.value[t] : tick, 1);
        const double of_change = SIGMA_PER_MIN_CHANGE * fmin(min_change, 0.1);
        h.min_sigma[t] = fmax(fmax(of_tick, MIN_SIGMA), h.logarithmic ? of_change : 0);
    }
    return h;
}

void history_free(history *h)
{
    free(h->index);
    free(h->value);
    free(h->y);
    free(h->min_sigma);
}
