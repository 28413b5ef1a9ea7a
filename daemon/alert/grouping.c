/* Groups changes greedily. The position in history where most series changed takes every change
 * whose uncertainty covers it, and this repeats with the rest. So a noisy series that seems a night
 * late joins the group, while a clean step a night later gets its own alert. */
#include "alert/grouping.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "util/strmap.h"

/* A change that is not significant alone still raises an alert if at least 3 series, and 1% of the
 * project's, change at the same commit. */
enum { MIN_AGREEING = 3, SERIES_FOR_EACH_AGREEING = 100 };

static bool came_with_commit(const series_change *change)
{
    return change->first.commit && change->first.commit != change->last_good.commit;
}

/* If the commit has not changed, runs are grouped by time: one night's runs are closer to each
 * other than to the previous night's. */
static bool is_where(const history_place *place, const series_change *lead)
{
    if (place->commit != lead->first.commit)
        return false;
    return came_with_commit(lead) || place->run == lead->first.run ||
           (lead->last_good.run &&
            2 * llabs(place->run_time_ms - lead->first.run_time_ms) <
                llabs(lead->first.run_time_ms - lead->last_good.run_time_ms));
}

static bool may_join(const series_change *change, const series_change *lead)
{
    if (change == lead)
        return true;
    if (change->kind != lead->kind || change->series == lead->series ||
        is_where(&change->earliest, lead))
        return false;
    if (is_where(&change->first, lead))
        return true;
    if (change->drift != lead->drift)
        return false;
    return is_where(&change->latest, lead) ||
           (history_place_order(&change->earliest, &lead->first) < 0 &&
            history_place_order(&lead->first, &change->latest) <= 0);
}

typedef struct {
    const series_change *change;
    size_t votes;
} candidate;

static char *place_key(const series_change *change)
{
    return came_with_commit(change)
               ? text_format("%d commit %" PRIu64, change->kind, change->first.commit)
               : text_format("%d run %" PRId64, change->kind, change->first.run);
}

/* On a tie, the change with the latest good point locates the commit most precisely. */
static int strongest_first(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->votes != b->votes)
        return a->votes > b->votes ? -1 : 1;
    int order = history_place_order(&a->change->first, &b->change->first);
    if (!order)
        order = !a->change->last_good.run - !b->change->last_good.run;
    if (!order)
        order = history_place_order(&b->change->last_good, &a->change->last_good);
    return order ? order : (a->change->id > b->change->id) - (a->change->id < b->change->id);
}

static candidate *list_candidates(const change_list *changes, size_t *count)
{
    candidate *all = alloc_zeroed(changes->count + 1, sizeof *all);
    size_t *votes = alloc_zeroed(changes->count + 1, sizeof *votes);
    size_t *place = alloc_zeroed(changes->count + 1, sizeof *place);
    strmap places = {0};
    for (const series_change *at = changes->items; at != changes->items + changes->count; at++) {
        if (at->ended == ENDED_WITHDRAWN || at->recovery)
            continue;
        place[*count] = strmap_take(&places, place_key(at));
        if (place[*count] == STRMAP_NONE)
            strmap_put(&places, place_key(at), place[*count] = *count);
        /* A change whose place is beyond doubt counts twice. */
        votes[place[*count]] +=
            1 + (at->earliest.run == at->last_good.run && at->latest.run == at->first.run);
        all[(*count)++].change = at;
    }
    for (size_t i = 0; i < *count; i++)
        all[i].votes = votes[place[i]];
    qsort(all, *count, sizeof *all, strongest_first);
    strmap_free(&places);
    free(place);
    free(votes);
    return all;
}

/* Moves the lead, which is first, and all that join it out of `left`. Gives how many remain. */
static size_t gather(change_group *group, candidate *left, size_t count, int64_t series_count)
{
    size_t kept = 0, agreeing = 0;
    group->lead = left[0].change;
    for (size_t i = 0; i < count; i++) {
        const series_change *change = left[i].change;
        if (!may_join(change, group->lead)) {
            left[kept++] = left[i];
            continue;
        }
        group->members[group->count++] = change;
        group->deserves_alert |= change->sure;
        agreeing += is_where(&change->first, group->lead);
    }
    group->deserves_alert |=
        agreeing >= MIN_AGREEING && (int64_t)agreeing * SERIES_FOR_EACH_AGREEING >= series_count;
    return kept;
}

typedef struct {
    int64_t alert;
    size_t group, members;
} claim;

static int by_alert(const void *left, const void *right)
{
    const series_change *a = *(const series_change *const *)left;
    const series_change *b = *(const series_change *const *)right;
    return (a->alert > b->alert) - (a->alert < b->alert);
}

static int best_claim_first(const void *left, const void *right)
{
    const claim *a = left, *b = right;
    if (a->members != b->members)
        return a->members > b->members ? -1 : 1;
    if (a->alert != b->alert)
        return a->alert < b->alert ? -1 : 1;
    return (a->group > b->group) - (a->group < b->group);
}

/* An existing alert continues as the group that has most of its series, even if that group has
 * moved. */
static void inherit_alerts(change_groups *groups, size_t member_count)
{
    claim *claims = alloc_zeroed(member_count + 1, sizeof *claims);
    size_t count = 0;
    for (size_t g = 0; g < groups->count; g++) {
        const change_group *group = &groups->items[g];
        qsort((void *)group->members, group->count, sizeof *group->members, by_alert);
        for (size_t i = 0; i < group->count; i++) {
            const int64_t alert = group->members[i]->alert;
            if (alert && (i == 0 || alert != group->members[i - 1]->alert))
                claims[count++] = (claim){alert, g, 0};
            if (alert)
                claims[count - 1].members++;
        }
    }
    qsort(claims, count, sizeof *claims, best_claim_first);
    strmap taken = {0};
    for (const claim *at = claims; at < claims + count; at++) {
        change_group *group = &groups->items[at->group];
        if (group->alert)
            continue;
        if (strmap_take(&taken, text_format("%" PRId64, at->alert)) == STRMAP_NONE) {
            strmap_put(&taken, text_format("%" PRId64, at->alert), at->group);
            group->alert = at->alert;
        } else if (!group->parent) {
            group->parent = at->alert;
        }
    }
    strmap_free(&taken);
    free(claims);
}

static int oldest_first(const void *left, const void *right)
{
    const change_group *a = left, *b = right;
    const int order = history_place_order(&a->lead->first, &b->lead->first);
    return order ? order : (a->lead->id > b->lead->id) - (a->lead->id < b->lead->id);
}

change_groups grouping_of(const change_list *changes, int64_t series_count)
{
    size_t count = 0;
    candidate *left = list_candidates(changes, &count);
    change_groups groups = {.items = alloc_zeroed(count + 1, sizeof *groups.items),
                            .members = alloc_zeroed(count + 1, sizeof *groups.members)};
    for (size_t remaining = count; remaining > 0; groups.count++) {
        change_group *group = &groups.items[groups.count];
        group->members = groups.members + (count - remaining);
        remaining = gather(group, left, remaining, series_count);
    }
    free(left);
    qsort(groups.items, groups.count, sizeof *groups.items, oldest_first);
    inherit_alerts(&groups, count);
    return groups;
}

void grouping_free(change_groups *groups)
{
    free(groups->items);
    free((void *)groups->members);
}
