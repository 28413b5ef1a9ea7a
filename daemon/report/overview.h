/* overview.h: how everything stands, from series' summaries and their latest runs alone. */
#pragma once

#include "store/store.h"

/* `items`, one for each project, operator, device and metric, those that need attention first;
 * `counts` of all series; and `runs`, the last day's, each held against the one before it.
 * A NULL project means all. The caller frees the answer. */
cJSON *overview_read(store_tx *tx, const char *project);

/* Gives each of store_series_latest() its `speedup`, and returns their geomeans for each impl. */
cJSON *overview_add_speedups(cJSON *series_latest);

/* Rounds an array's numbers to five digits, which is all that a sparkline can use. */
void overview_round(cJSON *numbers);
