#include "compare/threshold.h"

#include <math.h>

#include "base/text.h"

/* A result's interval comes from one process, so it misses the variation from addresses, clocks and
 * other load. Without history, it is widened and a process-to-process spread is added. */
static const double INTERVAL_WIDENING = 2, BETWEEN_PROCESSES = 0.005;

/* A lopsided interval or a wild history could otherwise excuse any slowdown at all. */
static const double UNMISTAKABLE_GAP = 2;

enum { MIN_HISTORY_POINTS = 8, MIN_HINT_POINTS = 4 };

/* fmax() passes over the NaN of a side without an interval. */
static noise_threshold from_noise(const bench_result *base, const bench_result *head,
                                  run_noise history, double z)
{
    const double before = result_relative_error(base), after = result_relative_error(head);
    if (history.points >= MIN_HISTORY_POINTS) {
        const double spread = significance_widen(z, history.points) * history.share;
        const double bound = hypot(fmax(spread, z * before), fmax(spread, z * after));
        return (noise_threshold){history.mode_gap + bound, "history"};
    }
    const double hint = history.points >= MIN_HINT_POINTS ? z * M_SQRT2 * history.share : 0;
    const double within = INTERVAL_WIDENING * hypot(fmax(before, 0), fmax(after, 0));
    /* A CPU is shared, so on a wall clock an interval says nothing of the next process. */
    if (isfinite(before + after) && !text_equal(head->key.timing, "wall"))
        return (noise_threshold){fmax(hint, z * hypot(within, M_SQRT2 * BETWEEN_PROCESSES)),
                                 "interval"};
    return (noise_threshold){fmax(log1p(THRESHOLD_DEFAULT), fmax(hint, z * within)), "default"};
}

noise_threshold threshold_between(const bench_result *base, const bench_result *head,
                                  run_noise history, double z)
{
    noise_threshold threshold = from_noise(base, head, history, z);
    const bench_result *low = base->value < head->value ? base : head;
    const bench_result *high = low == base ? head : base;
    /* A value without an interval is treated as exact. */
    const double top = fmax(low->ci_high, low->value), bottom = fmin(high->ci_low, high->value);
    if (low->value > 0 && bottom > 0) {
        const double at_gap = log(UNMISTAKABLE_GAP * (top / low->value) * (high->value / bottom));
        /* Just under, so that a gap of exactly that factor counts. */
        threshold.log_ratio = fmin(threshold.log_ratio, at_gap * (1 - 1e-6));
    }
    return threshold;
}
