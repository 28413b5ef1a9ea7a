/* earlier_runs.h: the runs that a history run is compared with. */
#pragma once

#include "store/store.h"

/* A step raises an alert with its third result, so a run is compared with this many earlier
 * commits. */
enum { EARLIER_COMMITS = 3 };

typedef struct {
    int64_t previous;                 /* the run just before; 0 where there is none */
    int64_t commits[EARLIER_COMMITS]; /* the last run of each other commit, newest first; or 0 */
} earlier_runs;

/* Among the whole, finished runs of the same suite and branch that also measured `series`. A run
 * without a commit counts as a commit of its own. */
earlier_runs store_earlier_runs(store_tx *tx, int64_t run, int64_t series);

/* Whether an alert, in any state, has a regression of the series that came after `run`. */
bool store_regression_is_alerted(store_tx *tx, int64_t series, int64_t run);
