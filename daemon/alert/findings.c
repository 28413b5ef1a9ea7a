#include "alert/findings.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/order.h"
#include "model/accuracy.h"
#include "stats/changepoint/detect.h"
#include "stats/significance.h"

enum {
    FARTHEST_SLIP = 8,   /* points by which noise may have moved a change */
    TRUSTED_POINTS = 20, /* real noise is not independent, so more than these add no certainty */
    NIGHTS_WATCHED = 30, /* the false-alarm rate is that of a month of nights */
    UNUSABLE_NIGHTS = 3, /* a GPU that was busy or hot for a night is no missing case */
};

/* A place that is e^10 times less likely than the best one is ruled out. */
static const double RULED_OUT = 10, OUTLIER_NOISES = 4;

/* The points that have a value. */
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

/* A gain that is lost again is a regression, but a regression that is undone is no gain. */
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
            if (left > allowance)
                continue;
            changes[i].ended = ENDED_RETURNED;
            if (changes[i].kind == ALERT_REGRESSION && left >= -allowance)
                changes[j].recovery = changes[j].kind == ALERT_IMPROVEMENT;
        }
    }
}

static void find_levels(const series_history *history, int64_t series_count, change_list *found)
{
    level_points levels = {.history = history,
                           .values = alloc_zeroed(history->count + 1, sizeof(double)),
                           .at = alloc_zeroed(history->count + 1, sizeof(size_t)),
                           .options = DETECT_DEFAULTS};
    levels.options.tick = history->tick;
    if (history->min_change > 0)
        levels.options.min_change = history->min_change;
    for (size_t i = 0; i < history->count; i++) {
        if (isfinite(history->points[i].value)) {
            levels.values[levels.count] = history->points[i].value;
            levels.at[levels.count++] = i;
        }
    }
    size_t count = 0;
    detect_change *steps = detect_changes(levels.values, levels.count, levels.options, &count);
    for (size_t i = 0; i < count; i++)
        change_list_add(found, level_change(&levels, &steps[i], i ? steps[i - 1].end : 0,
                                            i + 1 < count ? steps[i + 1].index : levels.count,
                                            series_count));
    mark_returns(found->items, steps, count, levels.options);
    free(steps);
    free(levels.values);
    free(levels.at);
}

static series_change *add_outcome(change_list *found, const series_history *history,
                                  alert_kind kind, const history_point *good,
                                  const history_point *first)
{
    return change_list_add(found, (series_change){.series = history->series,
                                                  .kind = kind,
                                                  .earliest = good->place,
                                                  .last_good = good->place,
                                                  .first = first->place,
                                                  .latest = first->place,
                                                  .last_good_result = good->result,
                                                  .result = first->result,
                                                  .before = NAN,
                                                  .after = NAN,
                                                  .sure = true});
}

static void end_from(change_list *found, size_t first, change_end how)
{
    for (size_t i = first; i < found->count; i++) {
        if (!found->items[i].ended)
            found->items[i].ended = how;
    }
}

/* Between two usable figures a case goes missing, and then breaks. A throttled result is right,
 * so it mends a broken case, but it has no usable figure. */
static void find_outcomes(const series_history *history, change_list *found)
{
    static const history_point never = {0};
    const history_point *good = &never, *usable = &never, *first_unusable = NULL;
    size_t open = found->count, unusable = 0;
    bool broken = false;
    for (const history_point *at = history->points; at < history->points + history->count; at++) {
        if (at->kind == POINT_GOOD) {
            good = at;
            usable = isnan(at->value) ? usable : at;
        }
        if (at == usable || (at == good && broken)) {
            end_from(found, open, ENDED_RETURNED);
            open = found->count;
            unusable = 0;
            broken = false;
        }
        if (at == usable || broken)
            continue;
        /* A job that fails is told of as such, and says nothing of a case that never ran. */
        const bool excused = good == &never && (history->planted || at->job_failed);
        if (at->kind == POINT_BAD && !excused) {
            end_from(found, open, ENDED_RETURNED);
            add_outcome(found, history, ALERT_BROKEN, good, at);
            broken = true;
        } else if (good == &never || open != found->count) {
            continue;
        } else if (at->kind == POINT_MISSING) {
            add_outcome(found, history, ALERT_MISSING, good, at);
        } else if (at->kind == POINT_BUSY || at->kind == POINT_GOOD) {
            first_unusable = unusable++ ? first_unusable : at;
            if (unusable == UNUSABLE_NIGHTS)
                add_outcome(found, history, ALERT_MISSING, usable, first_unusable);
        }
    }
}

enum { USUAL_SHARES = 20, AGREEING_SHARES = 3 };

/* The share of its tolerance that a series has been using. The median ignores outliers and lags
 * behind a gradual rise. The last three results count instead if all are lower: a gain in accuracy
 * can be lost again. */
static double usual_share(const double *shares, size_t count)
{
    double recent[USUAL_SHARES], highest_of_last = 0;
    size_t taken = 0;
    for (; taken < count && taken < USUAL_SHARES; taken++) {
        recent[taken] = shares[count - 1 - taken];
        if (taken < AGREEING_SHARES)
            highest_of_last = fmax(highest_of_last, recent[taken]);
    }
    return fmin(order_median(recent, taken), highest_of_last);
}

/* It must be at least halfway back, so that a share that hovers at the threshold is one change. */
static bool has_fallen_back(const series_change *rise, double share)
{
    return !accuracy_has_worsened(rise->before, share) && share <= (rise->before + rise->after) / 2;
}

/* An error is not subject to timing noise, so one result is enough. Shares from during a rise are
 * left out of the usual share, so that a second rise after a revert is seen. */
static void find_accuracy_rises(const series_history *history, change_list *found)
{
    double *shares = alloc_zeroed(history->count + 1, sizeof *shares);
    size_t count = 0;
    const history_point *previous = NULL;
    series_change *rise = NULL;
    for (const history_point *at = history->points; at < history->points + history->count; at++) {
        const double share = at->tolerance_used;
        if (isnan(share) || (rise && !has_fallen_back(rise, share)))
            continue;
        const double usual = previous ? usual_share(shares, count) : NAN;
        if (rise) {
            rise->ended = ENDED_RETURNED;
            rise = NULL;
        } else if (previous && accuracy_has_worsened(usual, share)) {
            rise = add_outcome(found, history, ALERT_ACCURACY, previous, at);
            rise->before = usual;
            rise->after = share;
            rise->drift = !accuracy_has_worsened(previous->tolerance_used, share);
            continue;
        }
        shares[count++] = share;
        previous = at;
    }
    free(shares);
}

change_list findings_in(const series_history *history, int64_t series_count)
{
    change_list found = {0};
    find_levels(history, series_count, &found);
    find_outcomes(history, &found);
    find_accuracy_rises(history, &found);
    if (history->retired)
        end_from(&found, 0, ENDED_RETIRED);
    return found;
}
