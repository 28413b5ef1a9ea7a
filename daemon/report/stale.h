/* stale.h: results that are too old to vouch for the code, and suites that have stopped running. */
#pragma once

#include "store/store.h"

/* Whether a nightly suite has missed a night since then. */
bool stale_time(int64_t time_ms);

/* The suites that used to run regularly and are overdue, each with its `project`, `suite`, and its
 * last `run` and `time`. A NULL project means all. The caller frees the list. */
cJSON *stale_suites(store_tx *tx, const char *project);
