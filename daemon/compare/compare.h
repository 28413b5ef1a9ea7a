/* compare.h: two sets of results, paired and judged as docs/reference/compare.md says. It is pure,
 * so files, runs and commits share it. A comparison borrows its results; comparison_free() accepts
 * NULL. */
#pragma once

#include "compare/compare_case.h"
#include "compare/input.h"

typedef struct {
    compare_case *cases; /* worst first */
    size_t count, counts[CHANGE_KINDS];
    size_t good_pairs, geomean_cases, left_out, untouched;
    double geomean_ratio; /* above 1 is worse; NaN without cases */
    gate_progress progress;
    gate_verdict verdict;
    cJSON *package_lists; /* empty at first; the caller adds those that a report should draw on */
} comparison;

comparison *compare_results(const compare_input *input);
void comparison_free(comparison *compared);
