#include "alert/findings.h"

#include <math.h>
#include <stdlib.h>

#include "alert/levels.h"
#include "base/alloc.h"
#include "base/order.h"
#include "model/accuracy.h"

/* A GPU that was busy or hot for a night or two is not a missing case. */
enum { UNUSABLE_NIGHTS = 3 };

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

/* Between two usable values, a case can go missing and then break. A throttled result is correct,
 * so it ends a breakage, but its value is not usable. */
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
        /* A failed job is reported by itself, and is no evidence about a case that has never
         * worked. */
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
    change_list found = levels_find_changes(history, series_count);
    find_outcomes(history, &found);
    find_accuracy_rises(history, &found);
    if (history->retired)
        end_from(&found, 0, ENDED_RETIRED);
    return found;
}
