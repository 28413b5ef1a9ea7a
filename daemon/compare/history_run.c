#include "compare/history_run.h"

#include <math.h>

#include "base/order.h"
#include "compare/threshold.h"

bool history_is_above_level(double value, double *values, size_t count, bool higher_is_better)
{
    return count && figure_worsening(order_median(values, count), value, higher_is_better) >
                        log1p(THRESHOLD_DEFAULT);
}

/* The level guards against an older run that was fast by chance. */
static bool has_unalerted_step(store_tx *tx, const comparison *compared)
{
    for (size_t i = 0; i < compared->count; i++) {
        const bench_result *base = compared->cases[i].base, *head = compared->cases[i].head;
        if (compared->cases[i].change != CHANGE_REGRESSED ||
            store_regression_is_alerted(tx, head->series, base->run))
            continue;
        double values[NOISE_MAX_POINTS];
        const size_t count = store_values_before(tx, base, head, values, NOISE_MAX_POINTS);
        if (history_is_above_level(head->value, values, count, head->key.higher_is_better))
            return true;
    }
    return false;
}

/* No rerun can settle that, so it would hold up every later run of the commit. */
static bool is_held_up_by_timer(const comparison *compared)
{
    for (size_t i = 0; compared->verdict.outcome == GATE_INCONCLUSIVE && i < compared->count; i++) {
        if (compare_case_has(&compared->cases[i], HOLDUP_OTHER_TIMER))
            return true;
    }
    return false;
}

void compare_history_run(store_tx *tx, int64_t run, const earlier_runs *earlier,
                         bool may_have_stepped, history_taker *take, void *context)
{
    gate_outcome worst = GATE_PASS;
    for (int back = -1; back < (may_have_stepped ? EARLIER_COMMITS : 1); back++) {
        const store_side base = {.run = back < 0 ? earlier->previous : earlier->commits[back]};
        if (back >= 0 && (!base.run || base.run == earlier->previous || worst == GATE_FAIL))
            continue;
        stored_comparison stored = compare_stored(tx, &base, &(store_side){.run = run}, 0);
        const gate_outcome outcome = stored.compared->verdict.outcome;
        const bool counts =
            back < 0 || (outcome > worst && (back == 0 ? !is_held_up_by_timer(stored.compared)
                                                       : has_unalerted_step(tx, stored.compared)));
        if (counts && store_ok(tx)) {
            worst = outcome;
            take(context, &stored);
        }
        stored_comparison_free(&stored);
    }
}
