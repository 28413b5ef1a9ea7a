/* Pairs the two sides, has each case judged, and sums the cases up for the gate. */
#include "compare/compare.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "compare/judge.h"
#include "compare/matching.h"
#include "model/peak_memory.h"
#include "util/strmap.h"

enum { SAME_CASE = KEY_CASE | KEY_DEVICE | KEY_TIMING };

static bool is_unmatched(const compare_case *item)
{
    return !(item->base && item->head) && !item->counterpart && !item->renamed;
}

static bool is_good_on_both(const compare_case *item)
{
    return result_kind(item->base) == OUTCOME_GOOD && result_kind(item->head) == OUTCOME_GOOD;
}

static bool is_peak_memory(const compare_case *item)
{
    return peak_memory_is_metric(compare_case_result(item)->key.metric);
}

/* Peak memory is recorded only with a good time. If a side has neither, the case of the time
 * reports why. */
static void drop_lone_peak_memories(comparison *compared)
{
    strmap lone = {0};
    for (size_t i = 0; i < compared->count; i++) {
        const compare_case *item = &compared->cases[i];
        if (is_peak_memory(item) && !(item->base && item->head))
            strmap_put(&lone, series_key_text(&compare_case_result(item)->key, SAME_CASE), i);
    }
    bool *is_dropped = alloc_zeroed(compared->count + 1, sizeof *is_dropped);
    for (size_t i = 0; lone.count && i < compared->count; i++) {
        const compare_case *item = &compared->cases[i];
        const series_key *key = &compare_case_result(item)->key;
        if (key->metric || is_good_on_both(item))
            continue;
        const size_t at = strmap_take(&lone, series_key_text(key, SAME_CASE));
        if (at != STRMAP_NONE)
            is_dropped[at] = true;
    }
    size_t kept = 0;
    for (size_t i = 0; i < compared->count; i++) {
        if (!is_dropped[i])
            compared->cases[kept++] = compared->cases[i];
    }
    compared->count = kept;
    free(is_dropped);
    strmap_free(&lone);
}

static void link_as_counterparts(compare_case *before, compare_case *after)
{
    before->counterpart = after->head;
    after->counterpart = before->base;
}

static void link_as_renamed(compare_case *before, compare_case *after)
{
    before->renamed = after->head;
    after->renamed = before->base;
}

/* Links each case that only the base has to one that only the head has, if they agree in `parts`.
 */
static void link_unmatched(comparison *compared, unsigned parts,
                           void (*link)(compare_case *before, compare_case *after))
{
    strmap heads = {0};
    for (size_t i = 0; i < compared->count; i++) {
        const compare_case *item = &compared->cases[i];
        if (item->head && is_unmatched(item))
            strmap_put(&heads, series_key_text(&item->head->key, parts), i);
    }
    for (size_t i = 0; heads.count && i < compared->count; i++) {
        compare_case *item = &compared->cases[i];
        if (!item->base || !is_unmatched(item))
            continue;
        const size_t at = strmap_take(&heads, series_key_text(&item->base->key, parts));
        if (at != STRMAP_NONE)
            link(item, &compared->cases[at]);
    }
    strmap_free(&heads);
}

static void judge_all(comparison *compared, const compare_input *input)
{
    for (size_t i = 0; i < compared->count; i++)
        compared->good_pairs += is_good_on_both(&compared->cases[i]);
    const judge_context context = {.input = input,
                                   .z = significance_z((double)compared->good_pairs),
                                   .nothing_compared = !compared->good_pairs};
    size_t kept = 0;
    for (size_t i = 0; i < compared->count; i++) {
        compare_case item = compared->cases[i];
        compare_absence absence = ABSENT_UNEXPLAINED;
        if (is_unmatched(&item) && input->why_absent)
            absence = input->why_absent(input->context, compare_case_result(&item), !item.head);
        if (absence == ABSENT_LEFT_OUT) {
            compared->left_out++;
            continue;
        }
        judge_case(&item, absence == ABSENT_RETIRED, &context);
        compared->cases[kept++] = item;
    }
    compared->count = kept;
}

static char *key_of_impl(const bench_result *result, const char *impl)
{
    series_key key = result->key;
    key.impl = impl;
    return series_key_text(&key, SAME_SERIES);
}

/* A baseline's code did not change. If it moved as far as the case did, the cause is the
 * environment. */
static void hold_against_baselines(comparison *compared, bool even_unchanged)
{
    strmap operators = {0}, baselines = {0}; /* of the cases that need this */
    for (int pass = 0; pass < 3; pass++) {
        for (size_t i = 0; i < compared->count; i++) {
            compare_case *item = &compared->cases[i];
            if (isnan(item->worsening) || !item->head->baseline || !item->head->key.impl)
                continue;
            const char *baseline = item->head->baseline, *name = item->head->key.operator_name;
            item->has_baseline = !text_equal(item->head->key.impl, baseline);
            const bool needs =
                item->has_baseline && (even_unchanged || item->change != CHANGE_UNCHANGED);
            if (item->worsening == 0)
                continue;
            if (pass == 0 && needs)
                strmap_at(&operators, name ? name : "");
            if (pass == 1 && !item->has_baseline &&
                strmap_get(&operators, name ? name : "") != STRMAP_NONE)
                strmap_put(&baselines, key_of_impl(item->head, baseline), i);
            if (pass < 2 || !needs)
                continue;
            const size_t at = strmap_take(&baselines, key_of_impl(item->head, baseline));
            item->moved_with_baseline =
                at != STRMAP_NONE &&
                fabs(compared->cases[at].worsening - item->worsening) <= fabs(item->worsening) / 3;
        }
    }
    strmap_free(&operators);
    strmap_free(&baselines);
}

static void apply_acceptances(comparison *compared, const acceptance_list *acceptances)
{
    for (compare_case *item = compared->cases; item < compared->cases + compared->count; item++) {
        for (size_t i = 0; i < acceptances->count && !item->accepted; i++) {
            if (compare_case_is_covered(item, &acceptances->items[i]))
                item->accepted = &acceptances->items[i];
        }
    }
}

static double severity(const compare_case *item)
{
    if (isnan(item->worsening))
        return item->change == CHANGE_UNCHANGED ? -INFINITY : INFINITY;
    return item->change == CHANGE_IMPROVED ? -item->worsening : item->worsening;
}

/* The cases that decide the gate lead, so that a report which is cut short still has them. */
static int worst_first(const void *left, const void *right)
{
    const compare_case *a = left, *b = right;
    if (compare_case_gate(a) != compare_case_gate(b))
        return compare_case_gate(a) > compare_case_gate(b) ? -1 : 1;
    if (a->change != b->change)
        return a->change < b->change ? -1 : 1;
    if (severity(a) != severity(b))
        return severity(a) > severity(b) ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static void sum_up(comparison *compared)
{
    gate_evidence evidence = {.progress = compared->progress, .vouched_for = compared->good_pairs};
    double sum = 0;
    for (size_t i = 0; i < compared->count; i++) {
        const compare_case *item = &compared->cases[i];
        compared->counts[item->change]++;
        evidence.failed += compare_case_gate(item) == GATE_FAIL;
        evidence.inconclusive += compare_case_gate(item) == GATE_INCONCLUSIVE;
        evidence.vouched_for += item->accepted != NULL;
        /* Peak memory seldom changes, so including it would dilute the mean change of the times by
         * half. */
        if (!isnan(item->worsening) && !is_peak_memory(item)) {
            sum += item->worsening;
            compared->geomean_cases++;
        }
    }
    if (!compared->count)
        evidence.vouched_for += compared->untouched;
    compared->geomean_ratio =
        compared->geomean_cases ? exp(sum / (double)compared->geomean_cases) : NAN;
    compared->verdict = gate_judge(evidence);
}

comparison *compare_results(const compare_input *input)
{
    comparison *compared = alloc_zeroed(1, sizeof *compared);
    const size_t count = input->base.count + input->head.count;
    *compared = (comparison){.cases = alloc_zeroed(count + 1, sizeof *compared->cases),
                             .untouched = input->untouched,
                             .progress = input->progress,
                             .package_lists = cJSON_CreateObject()};
    compared->count = match_sides(input, compared->cases);
    drop_lone_peak_memories(compared);
    link_unmatched(compared, KEY_CASE | KEY_METRIC | KEY_DEVICE, link_as_counterparts);
    link_unmatched(compared, KEY_CASE | KEY_METRIC, link_as_counterparts);
    judge_all(compared, input);
    link_unmatched(compared, SAME_SERIES & ~KEY_OPERATOR, link_as_renamed);
    hold_against_baselines(compared, input->every_baseline);
    apply_acceptances(compared, &input->acceptances);
    qsort(compared->cases, compared->count, sizeof *compared->cases, worst_first);
    sum_up(compared);
    return compared;
}

void comparison_free(comparison *compared)
{
    if (!compared)
        return;
    free(compared->cases);
    cJSON_Delete(compared->package_lists);
    free(compared);
}
