/* stale.h: results that are too old to vouch for the code, and suites that have stopped running. */
#pragma once

#include "store/store.h"

/* Whether a nightly suite has missed a night since then. */
bool stale_time(int64_t time_ms);

/* Of the suites of `runs`, an array of ids, those that used to run regularly and are overdue. Each
 * has its `project`, `suite`, and its last `run` and `time`. The caller frees the list. */
cJSON *stale_suites(store_tx *tx, const cJSON *runs);
