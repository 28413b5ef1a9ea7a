/* Carries what was known of a series over to what detection finds now. */
#include <math.h>
#include <stdlib.h>

#include "alert/findings.h"
#include "base/alloc.h"

enum {
    NEAR_POINTS = 5,
    EDGE_POINTS =
        50, /* at the start of a cut-off history, where too little comes before to judge */
    FEW_POINTS = 10,
};

static const int64_t DAY_MS = INT64_C(24) * 60 * 60 * 1000;

static size_t position_of(const series_history *history, const history_place *place)
{
    size_t low = 0, high = history->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (history_place_order(&history->points[middle].place, place) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_at_edge(const series_history *history, const series_change *change)
{
    return history->truncated && position_of(history, &change->first) < EDGE_POINTS;
}

static bool may_lie_at(const series_change *change, const history_place *place)
{
    return history_place_order(&change->earliest, place) < 0 &&
           history_place_order(place, &change->latest) <= 0;
}

typedef struct {
    size_t known, found, distance;
} change_pair;

static int nearest_first(const void *left, const void *right)
{
    const change_pair *a = left, *b = right;
    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    return (a->known > b->known) - (a->known < b->known);
}

/* An outcome is exact, so only late results move it; a level's place is an estimate. */
static change_pair *list_pairs(const series_history *history, const change_list *known,
                               const change_list *found, size_t *count)
{
    size_t capacity = 1;
    change_pair *pairs = alloc_zeroed(capacity, sizeof *pairs);
    for (size_t k = 0; k < known->count; k++) {
        const series_change *old = &known->items[k];
        const size_t was = position_of(history, &old->first);
        for (size_t f = 0; f < found->count; f++) {
            const series_change *now = &found->items[f];
            if (old->kind != now->kind)
                continue;
            const bool overlap = may_lie_at(old, &now->first) || may_lie_at(now, &old->first);
            if (!overlap && isnan(now->before))
                continue;
            const size_t is = position_of(history, &now->first);
            const size_t distance = is > was ? is - was : was - is;
            if (!overlap && distance > NEAR_POINTS)
                continue;
            pairs = alloc_grow(pairs, *count, &capacity, sizeof *pairs);
            pairs[(*count)++] = (change_pair){k, f, 2 * distance + (old->ended == ENDED_WITHDRAWN)};
        }
    }
    qsort(pairs, *count, sizeof *pairs, nearest_first);
    return pairs;
}

/* A change is worth notifying if it is recent, or if only the last few points revealed it. */
static bool is_news(const series_history *history, const series_change *change, int64_t now_ms)
{
    const history_place *newest = &history->points[history->count - 1].place;
    if (history->imported &&
        (newest->run_time_ms < now_ms - 2 * DAY_MS || newest->time_ms < now_ms - 30 * DAY_MS))
        return false;
    const bool grew_at_end = history->analysed_result &&
                             history->analysed_result != history->latest_result &&
                             history->total_points - history->analysed_points <= FEW_POINTS;
    const size_t first = position_of(history, &change->first);
    if (first < history->count && history->points[first].backfilled)
        return grew_at_end && !history->points[history->count - 1].backfilled;
    const bool recent = change->first.run_time_ms >= now_ms - 7 * DAY_MS &&
                        (!history->imported || change->first.time_ms >= now_ms - 30 * DAY_MS);
    return grew_at_end || recent;
}

static bool groups_alike(const series_change *a, const series_change *b)
{
    return a->earliest.run == b->earliest.run && a->last_good.run == b->last_good.run &&
           a->first.run == b->first.run && a->latest.run == b->latest.run &&
           a->result == b->result && a->drift == b->drift && a->sure == b->sure &&
           a->recovery == b->recovery && a->ended == b->ended;
}

static void carry_over(change_list *saves, const series_change *old, series_change now, bool news)
{
    now.id = old->id;
    now.alert = old->alert;
    now.news = old->news || (news && !old->alert && !groups_alike(old, &now));
    now.dirty = old->dirty || !groups_alike(old, &now);
    if (now.dirty || (!isnan(now.after) && (now.before != old->before || now.after != old->after)))
        change_list_add(saves, now);
}

/* Once an absent case is back, no point shows that it was absent. A run without a time has been
 * deleted. */
static change_end how_it_went(const series_history *history, const series_change *old)
{
    if (old->kind != ALERT_MISSING || old->result || !old->first.run_time_ms)
        return ENDED_WITHDRAWN;
    if (history->retired)
        return ENDED_RETIRED;
    const size_t after = position_of(history, &old->last_good) + 1;
    const history_place *next = after < history->count ? &history->points[after].place : NULL;
    const bool was_absent = next && history_place_order(next, &old->first) > 0 &&
                            (!next->commit || next->commit != old->first.commit);
    return was_absent ? ENDED_RETURNED : ENDED_WITHDRAWN;
}

change_list findings_reconcile(const series_history *history, const change_list *known,
                               const change_list *found, int64_t now_ms)
{
    change_list saves = {0};
    bool *known_paired = alloc_zeroed(known->count + found->count + 1, sizeof(bool));
    bool *found_paired = known_paired + known->count;
    size_t count = 0;
    change_pair *pairs = list_pairs(history, known, found, &count);
    for (const change_pair *pair = pairs; pair < pairs + count; pair++) {
        if (known_paired[pair->known] || found_paired[pair->found])
            continue;
        known_paired[pair->known] = found_paired[pair->found] = true;
        const series_change *now = &found->items[pair->found];
        if (!is_at_edge(history, now))
            carry_over(&saves, &known->items[pair->known], *now, is_news(history, now, now_ms));
    }
    for (size_t i = 0; i < found->count; i++) {
        if (found_paired[i] || is_at_edge(history, &found->items[i]))
            continue;
        series_change *added = change_list_add(&saves, found->items[i]);
        added->news = is_news(history, added, now_ms);
        added->dirty = true;
    }
    for (size_t i = 0; i < known->count; i++) {
        series_change gone = known->items[i];
        gone.ended = how_it_went(history, &gone);
        if (!known_paired[i] && !is_at_edge(history, &gone))
            carry_over(&saves, &known->items[i], gone, false);
    }
    free(pairs);
    free(known_paired);
    return saves;
}
