/* speedups.h: the speed-ups of some cases in their last runs on the default branch. */
#pragma once

#include "store/store.h"

typedef struct {
    cJSON *runs;    /* oldest first: `run`, `time`, `run_time`, `commit` */
    double *values; /* a row for each run; as result_speedup() gives them */
    size_t run_count, case_count;
} store_speedups;

/* Each of `cases` has a `series` and may have a `baseline_series`. Reads up to `max_runs` points
 * of each. */
store_speedups store_speedups_read(store_tx *tx, const cJSON *cases, size_t max_runs);
void store_speedups_free(store_speedups *table);
