/* series_latest.h: where each series stands today, from its summary and its latest result. */
#pragma once

#include "store/results/series.h"

/* One item for each series with a point on its default branch, other than retired ones, ordered so
 * that the impls of a shape are together. One that has stopped reporting is `absent`, and has no
 * values. Of the filter, only the project, operator and device apply. */
cJSON *store_series_latest(store_tx *tx, const store_series_filter *filter, const char *metric);

/* The projects, devices and metrics in which an operator has series, and how many. */
cJSON *store_operator_groups(store_tx *tx, const char *operator_name);

/* A run as the overview lists it. NULL for one that has a filter or is still going. */
cJSON *store_whole_run(store_tx *tx, int64_t run);

/* How many alerts of each kind are open. A NULL project means all. */
cJSON *store_open_alert_counts(store_tx *tx, const char *project);

cJSON *store_projects_with_series(store_tx *tx); /* their names */
