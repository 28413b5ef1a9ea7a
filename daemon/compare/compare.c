/* Pairs the two sides, and sums up what became of the cases. */
#include "compare/compare.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "compare/figure.h"
#include "compare/judge.h"
#include "util/index.h"

const char *const compare_change_names[CHANGE_KINDS] = {
    "broken", "regressed", "missing", "improved", "fixed", "new", "retired", "unchanged"};
const char *const compare_gate_names[] = {"pass", "fail", "inconclusive"};

static const char *const SERIES[] = {"operator", "impl", "device", "timing",
                                     "metric",   "unit", "better", NULL};
static const char *const ON_DEVICE[] = {"operator", "impl", "device", "metric", NULL};
static const char *const ANYWHERE[] = {"operator", "impl", "metric", NULL};
static const char *const ANY_IMPL[] = {"operator", "device", "timing", "metric", NULL};

const cJSON *compare_case_result(const compare_case *item)
{
    return item->head ? item->head : item->base;
}

static void pair_side(comparison *compared, text_index *seen, const compare_input *input, bool head)
{
    const cJSON *result, *side = head ? input->head : input->base;
    cJSON_ArrayForEach (result, side) {
        char *key = input->by_series ? text_format("%" PRId64, json_integer(result, "series", 0))
                                     : figure_key(result, SERIES);
        size_t at = index_get(seen, key);
        if (at == INDEX_NONE) {
            at = compared->count++;
            compared->cases[at].order = at;
            index_put(seen, key, at);
        } else {
            free(key);
        }
        *(head ? &compared->cases[at].head : &compared->cases[at].base) = result;
    }
}

/* Links cases that each side has, but in series that cannot be held against each other. */
static void find_counterparts(comparison *compared, const char *const *fields)
{
    text_index heads = {0};
    for (size_t i = 0; i < compared->count; i++) {
        const compare_case *item = &compared->cases[i];
        if (!item->base && !item->counterpart)
            index_put(&heads, figure_key(item->head, fields), i);
    }
    for (size_t i = 0; heads.count && i < compared->count; i++) {
        compare_case *item = &compared->cases[i];
        if (item->head || item->counterpart)
            continue;
        const size_t at = index_take(&heads, figure_key(item->base, fields));
        if (at != INDEX_NONE) {
            item->counterpart = compared->cases[at].head;
            compared->cases[at].counterpart = item->base;
        }
    }
    index_free(&heads);
}

static bool differs_in(const compare_case *item, const char *field)
{
    return item->counterpart && !text_equal(json_string(compare_case_result(item), field),
                                            json_string(item->counterpart, field));
}

static void judge_all(comparison *compared, const compare_input *input)
{
    size_t tests = 0, kept = 0;
    for (size_t i = 0; i < compared->count; i++)
        tests += figure_outcome(compared->cases[i].base) == OUTCOME_GOOD &&
                 figure_outcome(compared->cases[i].head) == OUTCOME_GOOD;
    const double z = significance_z((double)tests);
    for (size_t i = 0; i < compared->count; i++) {
        compare_case item = compared->cases[i];
        compare_absence absence = ABSENT_UNEXPLAINED;
        if (!(item.base && item.head) && !item.counterpart && input->why_absent)
            absence = input->why_absent(input->context, compare_case_result(&item), !item.head);
        if (absence == ABSENT_LEFT_OUT) {
            compared->left_out++;
            continue;
        }
        judge_case(&item, input, z);
        if (item.change == CHANGE_MISSING && absence == ABSENT_RETIRED)
            item.change = CHANGE_RETIRED;
        compared->cases[kept++] = item;
    }
    compared->count = kept;
}

static char *impl_key(const cJSON *result, const char *impl)
{
    char *shape = figure_key(result, ANY_IMPL), *key = text_format("%s%s", shape, impl);
    free(shape);
    return key;
}

/* A baseline is code that did not change, so what moves it as far moves everything. */
static void hold_against_baselines(comparison *compared)
{
    text_index baselines = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < compared->count; i++) {
            compare_case *item = &compared->cases[i];
            const char *impl = json_string(item->head, "impl");
            const char *baseline = json_string(item->head, "baseline");
            if (!baseline || !impl || isnan(item->worsening))
                continue;
            item->has_baseline = !text_equal(impl, baseline);
            if (pass == 0 && !item->has_baseline && item->worsening != 0)
                index_put(&baselines, impl_key(item->head, impl), i);
            if (pass == 0 || !item->has_baseline || item->worsening == 0)
                continue;
            const size_t at = index_take(&baselines, impl_key(item->head, baseline));
            item->moved_with_baseline =
                at != INDEX_NONE &&
                fabs(compared->cases[at].worsening - item->worsening) <= fabs(item->worsening) / 3;
        }
    }
    index_free(&baselines);
}

static double severity(const compare_case *item)
{
    if (item->accepted)
        return -INFINITY;
    if (item->change == CHANGE_UNCHANGED && (item->loosened || item->throttled))
        return INFINITY;
    if (isnan(item->worsening))
        return item->change == CHANGE_UNCHANGED ? -INFINITY : INFINITY;
    return item->change == CHANGE_IMPROVED ? -item->worsening : item->worsening;
}

static int worst_first(const void *left, const void *right)
{
    const compare_case *a = left, *b = right;
    if (a->change != b->change)
        return a->change < b->change ? -1 : 1;
    if (severity(a) != severity(b))
        return severity(a) > severity(b) ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static void count_case(comparison *compared, const compare_case *item)
{
    const bool lost = item->change == CHANGE_MISSING, moved = differs_in(item, "device");
    compared->counts[item->change]++;
    compared->good_pairs += !isnan(item->min_change);
    compared->noisy += item->noisy;
    compared->loosened += item->loosened;
    compared->accepted += item->accepted != NULL;
    if (item->pooled) {
        compared->unsettled += !item->pooled->verdict.settled;
        compared->intermittent += item->pooled->verdict.head_failures > 0;
    }
    compared->throttled += item->throttled && !(item->worsening < 0);
    compared->other_device += lost && moved;
    compared->other_timing += lost && !moved && differs_in(item, "timing");
    compared->other_unit += lost && !moved && item->counterpart && !differs_in(item, "timing");
    compared->environment += item->moved_with_baseline && item->change != CHANGE_UNCHANGED;
}

void comparison_settle(comparison *compared)
{
    *compared = (comparison){.cases = compared->cases,
                             .count = compared->count,
                             .left_out = compared->left_out,
                             .untouched = compared->untouched};
    qsort(compared->cases, compared->count, sizeof *compared->cases, worst_first);
    double sum = 0;
    for (size_t i = 0; i < compared->count; i++) {
        const compare_case *item = &compared->cases[i];
        count_case(compared, item);
        if (!isnan(item->worsening)) {
            sum += item->worsening;
            compared->geomean_cases++;
        }
    }
    compared->geomean_ratio =
        compared->geomean_cases ? exp(sum / (double)compared->geomean_cases) : NAN;
    const bool nothing_to_measure = compared->untouched && !compared->count;
    if (compared->counts[CHANGE_REGRESSED] > compared->accepted || compared->counts[CHANGE_BROKEN])
        compared->gate = GATE_FAIL;
    else if (compared->counts[CHANGE_MISSING] || compared->loosened ||
             (!compared->good_pairs && !nothing_to_measure) || compared->unsettled ||
             compared->throttled)
        compared->gate = GATE_INCONCLUSIVE;
}

comparison *compare_results(const compare_input *input)
{
    comparison *compared = alloc_zeroed(1, sizeof *compared);
    const size_t most = (size_t)cJSON_GetArraySize(input->base) + cJSON_GetArraySize(input->head);
    compared->cases = alloc_zeroed(most + 1, sizeof *compared->cases);
    text_index seen = {0};
    pair_side(compared, &seen, input, false);
    pair_side(compared, &seen, input, true);
    index_free(&seen);
    find_counterparts(compared, ON_DEVICE);
    find_counterparts(compared, ANYWHERE);
    judge_all(compared, input);
    hold_against_baselines(compared);
    comparison_settle(compared);
    return compared;
}

void comparison_free(comparison *compared)
{
    if (compared)
        free(compared->cases);
    free(compared);
}
