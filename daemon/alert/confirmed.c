#include "alert/confirmed.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

enum {
    NEAR_POINTS = 5,   /* how far from a confirmed step detection may place the same step */
    RETURN_POINTS = 3, /* as many as detection needs for a new level */
};

/* How near the old level counts as back, where the series' `min_change` is smaller. */
static const double RETURN_SLACK = 0.05;

typedef struct {
    series_change change;
    size_t last_good, first; /* positions in the history */
    bool paired;
} confirmed_step;

/* `history->count` where that run has no usable value. */
static size_t position_of_run(const series_history *history, int64_t run)
{
    size_t at = 0;
    while (at < history->count &&
           (history->points[at].place.run != run || !isfinite(history->points[at].value)))
        at++;
    return at;
}

/* False where one of its runs is no longer in the history. */
static bool locate(const series_history *history, const confirmation *known, confirmed_step *step)
{
    step->last_good = position_of_run(history, known->last_good_run);
    step->first = position_of_run(history, known->run);
    step->paired = known->paired;
    if (step->first == history->count || step->last_good >= step->first)
        return false;
    const history_point *good = &history->points[step->last_good];
    const history_point *bad = &history->points[step->first];
    step->change = (series_change){
        .series = history->series,
        .kind = ALERT_REGRESSION,
        .earliest = good->place,
        .last_good = good->place,
        .first = bad->place,
        .latest = bad->place,
        .last_good_result = good->result,
        .result = bad->result,
        .before = good->value,
        .after = isnan(known->ratio) ? bad->value : good->value * known->ratio,
        .sure = true,
    };
    return true;
}

/* 0 at the level before the change, and 1 at the level after it. */
static double share_of(const series_change *change, double value)
{
    return (value - change->before) / (change->after - change->before);
}

static double midpoint(const series_change *change)
{
    return (change->before + change->after) / 2;
}

static bool spans(const series_change *change, double value)
{
    return share_of(change, value) > 0 && share_of(change, value) < 1;
}

static bool is_back(const series_history *history, const series_change *change, double value)
{
    const double slack = fmax(history->min_change, RETURN_SLACK) * fabs(change->before);
    return share_of(change, value) <= fmin(0.5, slack / fabs(change->after - change->before));
}

/* Where the old level returned for RETURN_POINTS values in a row, or `history->count`. Repeats of
 * the bad commit cannot outvote a paired run. */
static size_t return_position(const series_history *history, const confirmed_step *step)
{
    size_t start = 0, count = 0;
    const history_point *previous = &history->points[step->first];
    double scale = 1; /* cancels the steps that changes of timer made */
    for (size_t at = step->first + 1; at < history->count; at++) {
        const history_point *point = &history->points[at];
        if (isnan(point->value) ||
            (step->paired && point->place.commit == step->change.first.commit))
            continue;
        if (point->timer != previous->timer && point->value != 0)
            scale *= previous->value / point->value;
        previous = point;
        start = count ? start : at;
        count = is_back(history, &step->change, scale * point->value) ? count + 1 : 0;
        if (count == RETURN_POINTS)
            return start;
    }
    return history->count;
}

/* The detected regression that is the same event as `step`, among the positions [from, to). */
static series_change *detected_twin(const series_history *history, const confirmed_step *step,
                                    size_t from, size_t to, const change_list *found)
{
    series_change *twin = NULL;
    size_t nearest = SIZE_MAX;
    for (size_t i = 0; i < found->count; i++) {
        series_change *other = &found->items[i];
        if (other->kind != ALERT_REGRESSION)
            continue;
        const size_t at = position_of_run(history, other->first.run);
        const size_t distance = at > step->first ? at - step->first : step->first - at;
        const bool overlap = history_place_order(&other->earliest, &step->change.first) < 0 &&
                             history_place_order(&step->change.last_good, &other->latest) < 0;
        const bool same_levels =
            spans(other, midpoint(&step->change)) && spans(&step->change, midpoint(other));
        const bool same =
            (overlap && !other->drift) || (same_levels && (overlap || distance <= NEAR_POINTS));
        if (same && at >= from && at < to && distance < nearest) {
            twin = other;
            nearest = distance;
        }
    }
    return twin;
}

/* The recovery from a regression is not an improvement. */
static void mark_recovery(const series_history *history, const confirmed_step *step,
                          size_t returned, change_list *found)
{
    for (size_t i = 0; i < found->count; i++) {
        series_change *gain = &found->items[i];
        if (gain->kind != ALERT_IMPROVEMENT)
            continue;
        const size_t at = position_of_run(history, gain->first.run);
        const double mirrored = 2 * step->change.before - gain->after;
        gain->recovery |= at > step->first && at <= returned + NEAR_POINTS &&
                          is_back(history, &step->change, gain->after) &&
                          is_back(history, &step->change, mirrored);
    }
}

/* For a step that detection does not see, and so cannot see the end of. */
static void add_undetected(const series_history *history, const confirmed_step *step,
                           size_t returned, change_list *found)
{
    series_change change = step->change;
    if (returned < history->count) {
        change.ended = ENDED_RETURNED;
        mark_recovery(history, step, returned, found);
    } else if (history->retired) {
        change.ended = ENDED_RETIRED;
    }
    change_list_add(found, change);
}

/* `next` is the following paired step, or NULL. If it starts from the old level, this one had
 * been undone by then, however briefly. */
static void merge_paired(const series_history *history, const confirmed_step *step,
                         const confirmed_step *next, size_t from, change_list *found)
{
    size_t returned = return_position(history, step);
    const bool undone = next && is_back(history, &step->change, next->change.before);
    if (undone && next->last_good < returned)
        returned = next->last_good;
    const size_t to = next && next->first < returned ? next->first : returned;
    series_change *twin = detected_twin(history, step, from, to, found);
    if (!twin) {
        add_undetected(history, step, returned, found);
        return;
    }
    const change_end ended = undone ? ENDED_RETURNED : twin->ended;
    *twin = step->change;
    twin->ended = ended;
}

/* One fast value in the middle of a regression makes the next value look like a new regression. */
static bool continues_regression(const confirmed_step *step, const change_list *found)
{
    for (size_t i = 0; i < found->count; i++) {
        const series_change *earlier = &found->items[i];
        if (earlier->kind == ALERT_REGRESSION && earlier->sure &&
            history_place_order(&earlier->first, &step->change.first) < 0 &&
            earlier->ended != ENDED_RETURNED && share_of(&step->change, earlier->after) > 0.5)
            return true;
    }
    return false;
}

/* An unpaired repeat shows that the level moved, but not where, so detection's position is used if
 * it has one. */
static void merge_unpaired(const series_history *history, const confirmed_step *step,
                           change_list *found)
{
    const size_t returned = return_position(history, step);
    series_change *twin = detected_twin(history, step, 0, returned, found);
    if (twin && (twin->ended != ENDED_RETURNED ||
                 history_place_order(&twin->latest, &step->change.first) >= 0))
        twin->sure = true;
    else if (!continues_regression(step, found))
        add_undetected(history, step, returned, found);
}

/* Takes either the paired confirmations or the unpaired ones. Of two that overlap, the earlier is
 * kept. */
static size_t list_steps(const series_history *history, const confirmation_list *confirmed,
                         bool paired, confirmed_step *steps)
{
    size_t count = 0;
    for (size_t i = 0; i < confirmed->count; i++) {
        if (confirmed->items[i].paired == paired &&
            locate(history, &confirmed->items[i], &steps[count]) &&
            (count == 0 || steps[count].last_good >= steps[count - 1].first))
            count++;
    }
    return count;
}

void confirmed_merge(const series_history *history, const confirmation_list *confirmed,
                     change_list *found)
{
    confirmed_step *steps = alloc_zeroed(confirmed->count + 1, sizeof *steps);
    size_t count = list_steps(history, confirmed, true, steps);
    for (size_t i = 0; i < count; i++)
        merge_paired(history, &steps[i], i + 1 < count ? &steps[i + 1] : NULL,
                     i ? steps[i - 1].first + 1 : 0, found);
    count = list_steps(history, confirmed, false, steps);
    for (size_t i = 0; i < count; i++)
        merge_unpaired(history, &steps[i], found);
    free(steps);
}
