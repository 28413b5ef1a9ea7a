/* stored.h: compares what a service has stored, with what it knows of noise, suites and filters. */
#pragma once

#include "compare/compare.h"
#include "store/results/compare_rows.h"

typedef struct {
    comparison *compared;
    result_list base, head; /* the results that it borrows */
    cJSON *base_runs, *head_runs;
    pooled_cases pooled;
    cJSON *acceptances;
    cJSON *pair; /* from store_pair_get(), where the sides are those of one paired run */
} stored_comparison;

/* Fails the transaction where a side has no run. For a paired run, give it as both sides.
 * The answer needs stored_comparison_free() either way, and outlives the transaction. */
stored_comparison compare_stored(store_tx *tx, const store_side *base, const store_side *head,
                                 double min_change);

/* The two sides of a paired run. It never passes unless the run is done. */
stored_comparison compare_paired_run(store_tx *tx, int64_t run);
void stored_comparison_free(stored_comparison *stored);

/* Adds `base` and `head` to a report: their `label`, `commit` and `runs`. */
void compare_stored_describe(const stored_comparison *stored, cJSON *report);
