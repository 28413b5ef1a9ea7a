#include "gate/comparison.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "gate/pooled.h"

/* Judges the attempts, and reads the result that stands for each side of each series. */
static paired_cases read_attempts(store_tx *tx, int64_t run, compare_input *input)
{
    pooled_cases pooled = pooled_of_run(tx, run);
    paired_cases cases = {alloc_zeroed(pooled.count + 1, sizeof *cases.items), pooled.count};
    for (size_t i = 0; i < pooled.count; i++) {
        const pooled_case *item = &pooled.cases[i];
        cases.items[i] = (paired_case){.series = item->series,
                                       .levels = {item->levels[0], item->levels[1]},
                                       .min_change = item->rules.min_change,
                                       .higher_is_better = item->rules.higher_is_better,
                                       .in_head_suite = item->rules.planned[SIDE_HEAD],
                                       .verdict = item->verdict};
        store_read_result(tx, item->results[SIDE_BASE], &input->base);
        store_read_result(tx, item->results[SIDE_HEAD], &input->head);
    }
    free(pooled.cases);
    return cases;
}

static gate_comparison compare_pair(store_tx *tx, const store_side *base, const store_side *head,
                                    double min_change, bool as_done, const acceptance *added)
{
    gate_comparison gate = {.pair = store_pair_get(tx, base->run)};
    if (added)
        acceptance_list_add(&gate.acceptances, *added);
    store_pair_acceptances(tx, base->run, &gate.acceptances);
    compare_input input = {.min_change = min_change,
                           .acceptances = gate.acceptances,
                           .untouched = gate.pair.untouched};
    if (gate.pair.run)
        input.progress = gate_progress_of(as_done ? STATE_DONE : gate.pair.state,
                                          gate.pair.unbuilt_side, gate.pair.cut_short);
    gate.cases = read_attempts(tx, base->run, &input);
    input.paired = gate.cases;
    gate.stored = compare_stored_with(tx, base, head, input);
    compare_stored_read_kernels(tx, &gate.stored);
    if (gate.cases.count && min_change > 0)
        store_fail(tx, ERROR_INVALID,
                   "min_change: a paired run was measured for its suite's minimum change, and "
                   "cannot be judged with another");
    return gate;
}

gate_comparison gate_compare(store_tx *tx, const store_side *base, const store_side *head,
                             double min_change)
{
    if (base->base_of_pair)
        return compare_pair(tx, base, head, min_change, false, NULL);
    gate_comparison gate = {compare_stored(tx, base, head, min_change),
                            .pair.unbuilt_side = SIDE_NONE};
    compare_stored_read_kernels(tx, &gate.stored);
    return gate;
}

gate_comparison gate_compare_run(store_tx *tx, int64_t run)
{
    return gate_compare(tx, &(store_side){run, .base_of_pair = true}, &(store_side){.run = run}, 0);
}

gate_comparison gate_compare_ahead(store_tx *tx, int64_t run, const acceptance *added)
{
    return compare_pair(tx, &(store_side){run, .base_of_pair = true}, &(store_side){.run = run}, 0,
                        true, added);
}

void gate_comparison_free(gate_comparison *gate)
{
    stored_comparison_free(&gate->stored);
    acceptance_list_free(&gate->acceptances);
    free(gate->cases.items);
    free(gate->pair.message);
}

void gate_comparison_describe(const gate_comparison *gate, cJSON *report)
{
    if (gate->pair.message)
        json_set_string(report, "message", gate->pair.message);
    if (gate->pair.run && !run_state_has_ended(gate->pair.state))
        json_set_bool(report, "running", true);
    compare_stored_describe(&gate->stored, report);
    if (gate->pair.run && !gate->cases.count && gate->stored.compared->good_pairs)
        json_append_string(json_array_at(report, "notes"),
                           "this paired run was imported, so only its last attempts are "
                           "compared, and its original verdict may have differed");
}
