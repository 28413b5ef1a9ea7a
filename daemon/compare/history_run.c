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

stored_comparison compare_history_run(store_tx *tx, int64_t run, const earlier_runs *earlier,
                                      bool may_have_stepped)
{
    const store_side head = {.run = run};
    stored_comparison worst = compare_stored(tx, &(store_side){.run = earlier->previous}, &head, 0);
    for (int back = 0; back < (may_have_stepped ? EARLIER_COMMITS : 1); back++) {
        const store_side base = {.run = earlier->commits[back]};
        if (!base.run || base.run == earlier->previous ||
            worst.compared->verdict.outcome == GATE_FAIL)
            continue;
        stored_comparison older = compare_stored(tx, &base, &head, 0);
        const bool replaces = older.compared->verdict.outcome > worst.compared->verdict.outcome &&
                              (back == 0 || has_unalerted_step(tx, older.compared));
        stored_comparison_free(replaces ? &worst : &older);
        if (replaces)
            worst = older;
    }
    return worst;
}
