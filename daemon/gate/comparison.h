/* comparison.h: compares stored results as compare/stored.h does. Where the two sides are those of
 * one paired run, it adds the verdicts of the run's attempts, its progress and its acceptances. */
#pragma once

#include "compare/stored.h"
#include "store/runs/pairs.h"

typedef struct {
    stored_comparison stored;
    store_pair pair; /* `pair.run` is 0 unless the sides are those of one paired run */
    paired_cases cases;
    acceptance_list acceptances;
} gate_comparison;

/* Each of these three fails the transaction where a side has no run. Its answer outlives the
 * transaction, and needs gate_comparison_free() either way. */
gate_comparison gate_compare(store_tx *tx, const store_side *base, const store_side *head,
                             double min_change);

/* The two sides of a paired run. It never passes unless the run is done. */
gate_comparison gate_compare_run(store_tx *tx, int64_t run);

/* The same as it will be once the run is done and `added` (or NULL) is stored. This lets a caller
 * find the verdict before it takes the writer's lock. */
gate_comparison gate_compare_ahead(store_tx *tx, int64_t run, const acceptance *added);

void gate_comparison_free(gate_comparison *gate);

/* compare_stored_describe(), with a paired run's `message` and notes. */
void gate_comparison_describe(const gate_comparison *gate, cJSON *report);
