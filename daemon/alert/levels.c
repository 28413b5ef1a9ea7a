#include "alert/levels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/order.h"
#include "compare/threshold.h"
#include "stats/changepoint/detect.h"
#include "stats/significance.h"

enum {
    FARTHEST_SLIP = 8,    /* points by which noise may have moved a change */
    TRUSTED_POINTS = 20,  /* real noise is not independent, so more than these add no certainty */
    NIGHTS_WATCHED = 30,  /* the false-alarm rate is that of a month of nights */
    MIN_LEVEL_POINTS = 3, /* the detector takes fewer for outliers */
};

/* A place that is e^10 times less likely than the best one is ruled out. */
static const double RULED_OUT = 10, OUTLIER_NOISES = 4;

/* The points of one timer that have a value. */
typedef struct {
    const series_history *history;
    double *values;
    size_t *at, count;
    detect_options options;
} level_points;

static const history_point *point_of(const level_points *levels, size_t index)
{
    return &levels->history->points[levels->at[index]];
}

/* How much less likely, as a logarithm, it is that this value belongs to `other` than to `own`. */
static double cost_of_moving(double value, double own, double other, double noise)
{
    const double from_own = fabs(value - own) / noise, from_other = fabs(value - other) / noise;
    if (fmin(from_own, from_other) > OUTLIER_NOISES && from_other > from_own / 2)
        return from_other < 2 * from_own ? 0 : RULED_OUT;
    return (from_other * from_other - from_own * from_own) / 2;
}

/* How many of the `room` points on one side of a step may really be on the other. */
static size_t slip(const level_points *levels, const detect_change *step, bool later, size_t room)
{
    const double noise = fabs(step->after - step->before) / step->strength;
    double cost = 0;
    size_t points = 0;
    for (; points < room && points < FARTHEST_SLIP; points++) {
        cost += later ? cost_of_moving(levels->values[step->index + points], step->after,
                                       step->before, noise)
                      : cost_of_moving(levels->values[step->index - 1 - points], step->before,
                                       step->after, noise);
        if (!(cost < RULED_OUT))
            break;
    }
    return points;
}

/* The detector's false alarms are rare in one series and common in ten thousand. */
static bool is_sure(const detect_change *step, size_t before, size_t after, int64_t series_count)
{
    const double error =
        sqrt(1 / fmin((double)before, TRUSTED_POINTS) + 1 / fmin((double)after, TRUSTED_POINTS));
    const double z = significance_z((double)series_count * NIGHTS_WATCHED);
    return step->strength / error >= significance_widen(z, before + after - 1);
}

/* `from` and `to` bound the levels on either side of it. */
static series_change level_change(const level_points *levels, const detect_change *step,
                                  size_t from, size_t to, int64_t series_count)
{
    const bool drift = step->kind == DETECT_DRIFT;
    const size_t first = step->index ? step->index : 1;
    const size_t before = first > from ? first - from : 1, after = to > first ? to - first : 1;
    const size_t early = drift ? (size_t)fmin((double)before - 1, (double)(step->end - step->index))
                               : slip(levels, step, false, before - 1);
    const size_t last = drift ? step->end : first + slip(levels, step, true, after - 1);
    const bool worse = (step->after > step->before) != levels->history->higher_is_better;
    return (series_change){
        .series = levels->history->series,
        .kind = worse ? ALERT_REGRESSION : ALERT_IMPROVEMENT,
        .earliest = point_of(levels, first - 1 - early)->place,
        .last_good = point_of(levels, first - 1)->place,
        .first = point_of(levels, first)->place,
        .latest = point_of(levels, last)->place,
        .last_good_result = point_of(levels, first - 1)->result,
        .result = point_of(levels, first)->result,
        .before = step->before,
        .after = step->after,
        .drift = drift,
        .sure = is_sure(step, drift ? before + after / 2 : before, after, series_count),
    };
}

/* Losing an improvement counts as a regression, but undoing a regression does not count as an
 * improvement. */
static void mark_returns(series_change *changes, const detect_change *steps, size_t count,
                         detect_options options)
{
    for (size_t i = 0; i < count; i++) {
        const double size = steps[i].after - steps[i].before;
        const double slack =
            fmax(options.min_change * fabs(steps[i].before), 1.5 * fabs(size) / steps[i].strength);
        const double allowance = fmin(fabs(size) / 2, slack);
        for (size_t j = i + 1; j < count && !changes[i].ended; j++) {
            const double left = (steps[j].after - steps[i].before) * copysign(1, size);
            if (left > allowance || history_place_order(&changes[j].first, &changes[i].first) < 0)
                continue;
            changes[i].ended = ENDED_RETURNED;
            if (changes[i].kind == ALERT_REGRESSION && left >= -allowance)
                changes[j].recovery = changes[j].kind == ALERT_IMPROVEMENT;
        }
    }
}

/* Marks the points that it reads in `taken`. */
static void read_timer_points(level_points *levels, size_t first, bool *taken)
{
    const series_history *history = levels->history;
    levels->count = 0;
    for (size_t i = first; i < history->count; i++) {
        const history_point *point = &history->points[i];
        if (isfinite(point->value) && point->timer == history->points[first].timer) {
            levels->values[levels->count] = point->value;
            levels->at[levels->count++] = i;
            taken[i] = true;
        }
    }
}

/* The median of the points [from, to), or of the last NOISE_MAX_POINTS of those. */
static double median_level(const level_points *levels, size_t from, size_t to)
{
    double copy[NOISE_MAX_POINTS];
    const size_t count = to - from < NOISE_MAX_POINTS ? to - from : NOISE_MAX_POINTS;
    memcpy(copy, levels->values + to - count, count * sizeof *copy);
    return order_median(copy, count);
}

/* A regression on a new timer's second or third point leaves too few points before it for the
 * detector. It counts if it is far beyond the noise that the series had with the previous timer.
 * `to` is where the detector's first level ends. */
static bool find_early_regression(const level_points *levels, size_t to, run_noise noise,
                                  detect_change *step)
{
    const double worse = levels->history->higher_is_better ? -1 : 1;
    const double share = fmax(noise.share, 0.001);
    const double bar = fmax(log1p(fmax(THRESHOLD_DEFAULT, levels->options.min_change)),
                            noise.mode_gap + 2 * OUTLIER_NOISES * share);
    for (size_t first = MIN_LEVEL_POINTS - 1; noise.points && first > 0; first--) {
        if (first + MIN_LEVEL_POINTS > to)
            continue;
        bool apart = true;
        const double after = median_level(levels, first, to);
        for (size_t before = 0; before < first; before++) {
            apart &= worse * log(after / levels->values[before]) > bar;
            for (size_t at = first; at < first + MIN_LEVEL_POINTS; at++)
                apart &= worse * log(levels->values[at] / levels->values[before]) > bar;
        }
        if (!apart)
            continue;
        const double before = median_level(levels, 0, first);
        *step = (detect_change){.kind = DETECT_STEP,
                                .index = first,
                                .end = first,
                                .before = before,
                                .after = after,
                                .strength = fabs(log(after / before)) / share};
        return true;
    }
    return false;
}

/* The caller frees them. */
static detect_change *find_steps(const level_points *levels, run_noise earlier_noise, size_t *count)
{
    detect_change *steps = detect_changes(levels->values, levels->count, levels->options, count);
    detect_change early;
    if (find_early_regression(levels, *count ? steps[0].index : levels->count, earlier_noise,
                              &early)) {
        steps = alloc_resize(steps, *count + 1, sizeof *steps);
        memmove(steps + 1, steps, (*count)++ * sizeof *steps);
        steps[0] = early;
    }
    return steps;
}

typedef struct {
    change_list changes;
    /* A step for each change, in the first timer's scale. A regression that was found with one
     * timer can then be seen to end with the next. */
    detect_change *scaled;
    double last_level; /* where the previous timer's points ended, in that scale; or NaN */
    run_noise noise;   /* of those points */
} level_search;

static void search_timer(level_search *search, const level_points *levels, int64_t series_count)
{
    size_t count = 0;
    detect_change *steps = find_steps(levels, search->noise, &count);
    const double first_level = count ? steps[0].before : median_level(levels, 0, levels->count);
    const double ratio = search->last_level / first_level;
    const double scale = ratio > 0 && isfinite(ratio) ? ratio : 1;
    search->scaled =
        alloc_resize(search->scaled, search->changes.count + count + 1, sizeof *search->scaled);
    for (size_t i = 0; i < count; i++) {
        detect_change *scaled = &search->scaled[search->changes.count];
        *scaled = steps[i];
        scaled->before *= scale;
        scaled->after *= scale;
        change_list_add(&search->changes,
                        level_change(levels, &steps[i], i ? steps[i - 1].end : 0,
                                     i + 1 < count ? steps[i + 1].index : levels->count,
                                     series_count));
    }
    search->last_level = scale * (count ? steps[count - 1].after : first_level);
    const size_t recent = levels->count < NOISE_MAX_POINTS ? levels->count : NOISE_MAX_POINTS;
    search->noise = significance_noise(levels->values + levels->count - recent, recent);
    free(steps);
}

change_list levels_find_changes(const series_history *history, int64_t series_count)
{
    level_points levels = {.history = history,
                           .values = alloc_zeroed(history->count + 1, sizeof(double)),
                           .at = alloc_zeroed(history->count + 1, sizeof(size_t)),
                           .options = DETECT_DEFAULTS};
    levels.options.tick = history->tick;
    if (history->min_change > 0)
        levels.options.min_change = history->min_change;
    bool *taken = alloc_zeroed(history->count + 1, sizeof *taken);
    level_search search = {.last_level = NAN};
    for (size_t i = 0; i < history->count; i++) {
        if (taken[i] || !isfinite(history->points[i].value))
            continue;
        read_timer_points(&levels, i, taken);
        search_timer(&search, &levels, series_count);
    }
    mark_returns(search.changes.items, search.scaled, search.changes.count, levels.options);
    free(search.scaled);
    free(taken);
    free(levels.values);
    free(levels.at);
    return search.changes;
}
