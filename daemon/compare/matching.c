#include "compare/matching.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "util/strmap.h"

/* One side's results, each linked to the one before it in its series. */
typedef struct {
    const result_list *results;
    const bench_result **earlier;
} chained_side;

static const bench_result *earlier_than(const chained_side *side, const bench_result *result)
{
    return side->earlier[result - side->results->items];
}

/* The last result of that GPU, up to `last`; or NULL. */
static const bench_result *last_on(const chained_side *side, const bench_result *last,
                                   const char *device_id)
{
    while (last && !text_equal(last->device_id, device_id))
        last = earlier_than(side, last);
    return last;
}

/* Only good for ordering: a failure is worse than a skip, and a skip worse than any value. */
static double badness(const bench_result *base, const bench_result *head)
{
    if (result_kind(head) != OUTCOME_GOOD)
        return result_kind(head) == OUTCOME_BAD ? INFINITY : DBL_MAX;
    if (result_kind(base) != OUTCOME_GOOD)
        return -INFINITY;
    const double rise = (head->value - base->value) / fabs(base->value);
    return head->key.higher_is_better ? -rise : rise;
}

static void choose_worst_device(compare_case *item, const chained_side *base,
                                const chained_side *head)
{
    const bench_result *const last_base = item->base, *const last_head = item->head;
    for (const bench_result *at = last_head; at; at = earlier_than(head, at)) {
        if (last_on(head, last_head, at->device_id) != at)
            continue;
        const bench_result *same_gpu = last_on(base, last_base, at->device_id);
        const bench_result *before = same_gpu ? same_gpu : last_base;
        if (at == last_head || badness(before, at) > badness(item->base, item->head)) {
            item->base = before;
            item->head = at;
        }
    }
}

/* The cases so far, each numbered from 1: by series in an open-addressed table, or else by name. */
typedef struct {
    const compare_case *cases;
    int64_t *by_series;
    size_t slots;
    strmap by_name;
} case_numbers;

static int64_t *number_of(case_numbers *seen, const bench_result *result)
{
    if (!seen->by_series) {
        char *key = series_key_text(&result->key, SAME_SERIES);
        int64_t *number = strmap_at(&seen->by_name, key);
        free(key);
        return number;
    }
    /* Series come in long unbroken ranges, which this spreads out. */
    for (uint64_t at = (uint64_t)result->series * 0x9e3779b97f4a7c15 >> 32;; at++) {
        int64_t *number = &seen->by_series[at % seen->slots];
        if (!*number || compare_case_result(&seen->cases[*number - 1])->series == result->series)
            return number;
    }
}

size_t match_sides(const compare_input *input, compare_case *cases)
{
    chained_side sides[] = {{&input->base, NULL}, {&input->head, NULL}};
    case_numbers seen = {cases, .slots = (input->base.count + input->head.count) * 3 / 2 + 1};
    seen.by_series = input->by_series ? alloc_zeroed(seen.slots, sizeof(int64_t)) : NULL;
    size_t count = 0;
    for (int is_head = 0; is_head < 2; is_head++) {
        chained_side *side = &sides[is_head];
        side->earlier = (const bench_result **)alloc_zeroed(side->results->count + 1,
                                                            sizeof(const bench_result *));
        for (size_t i = 0; i < side->results->count; i++) {
            const bench_result *result = &side->results->items[i];
            int64_t *number = number_of(&seen, result);
            if (!*number) {
                cases[count].order = count;
                *number = (int64_t)++count;
            }
            compare_case *item = &cases[*number - 1];
            const bench_result **last = is_head ? &item->head : &item->base;
            side->earlier[i] = *last;
            *last = result;
        }
    }
    for (size_t i = 0; i < count; i++)
        choose_worst_device(&cases[i], &sides[0], &sides[1]);
    free((void *)sides[0].earlier);
    free((void *)sides[1].earlier);
    free(seen.by_series);
    strmap_free(&seen.by_name);
    return count;
}
