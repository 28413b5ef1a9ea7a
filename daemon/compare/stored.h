/* stored.h: compares stored results, using their history for noise and their runs to explain
 * missing cases. */
#pragma once

#include "compare/compare.h"
#include "store/results/compare_rows.h"

typedef struct {
    comparison *compared;
    result_list base, head; /* the results that it borrows */
    side_runs base_runs, head_runs;
} stored_comparison;

/* Fails the transaction where a side has no run. The answer outlives the transaction, and needs
 * stored_comparison_free() either way. For a paired run, see gate/comparison.h. */
stored_comparison compare_stored(store_tx *tx, const store_side *base, const store_side *head,
                                 double min_change);

/* The same, with the caller's own input. If that has paired cases, it must have their results as
 * well, which the answer takes over. Otherwise each side's results are read from the store. */
stored_comparison compare_stored_with(store_tx *tx, const store_side *base, const store_side *head,
                                      compare_input input);

/* Adds the lists of packages that the results name to `lists`. */
void compare_stored_read_packages(store_tx *tx, cJSON *lists, const result_list *results);

/* Adds the call_record_fields to a result that the store gave. */
void compare_stored_read_evidence(store_tx *tx, bench_result *result);

/* Reads what a report of the cases needs and a verdict does not: the kernels where the sides'
 * differ, the launches and counters of the worst cases that changed or were paired, and the package
 * lists. */
void compare_stored_read_kernels(store_tx *tx, stored_comparison *stored);

void stored_comparison_free(stored_comparison *stored);

/* Adds `base` and `head` to a report (their `label`, `project`, `commit` and `runs`) and `notes`.
 */
void compare_stored_describe(const stored_comparison *stored, cJSON *report);
