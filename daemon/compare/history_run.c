#include "compare/history_run.h"

#include <math.h>

#include "base/order.h"
#include "compare/threshold.h"

bool history_is_above_level(double value, double *values, size_t count, bool higher_is_better)
{
    return count && value_worsening(order_median(values, count), value, higher_is_better) >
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

/* No rerun can settle that, so it would block every later run of the commit. */
static bool is_held_up_by_timer(const comparison *compared)
{
    for (size_t i = 0; compared->verdict.outcome == GATE_INCONCLUSIVE && i < compared->count; i++) {
        if (compare_case_has(&compared->cases[i], HOLDUP_OTHER_TIMER))
            return true;
    }
    return false;
}

/* Whether a worse verdict against an older commit stands. `back` is 0 for the commit before. */
static bool still_counts(store_tx *tx, const comparison *compared, int back)
{
    return back == 0 ? !is_held_up_by_timer(compared) : has_unalerted_step(tx, compared);
}

void compare_history_run(store_tx *tx, int64_t run, const earlier_runs *earlier,
                         bool may_have_stepped, history_taker *take, void *context)
{
    const store_side head = {.run = run};
    stored_comparison stored =
        compare_stored(tx, &(store_side){.run = earlier->previous}, &head, 0);
    gate_outcome worst = stored.compared->verdict.outcome;
    if (store_ok(tx))
        take(context, &stored);
    stored_comparison_free(&stored);

    const int commits = may_have_stepped ? EARLIER_COMMITS : 1;
    for (int back = 0; back < commits && worst != GATE_FAIL; back++) {
        const store_side base = {.run = earlier->commits[back]};
        if (!base.run || base.run == earlier->previous)
            continue;
        stored = compare_stored(tx, &base, &head, 0);
        const gate_outcome outcome = stored.compared->verdict.outcome;
        if (outcome > worst && still_counts(tx, stored.compared, back) && store_ok(tx)) {
            worst = outcome;
            take(context, &stored);
        }
        stored_comparison_free(&stored);
    }
}
