/* metrics.h: the queue as a list, and counts for monitoring. None reads results or points. */
#pragma once

#include "store/store.h"

/* Open jobs: those that are running, then the rest in the order in which devices take them. */
cJSON *store_queue_list(store_tx *tx, store_page *page);

/* Each gives rows of labels and a `value`. A combination that does not occur has no row. */
cJSON *store_metrics_open_jobs(store_tx *tx); /* by `state`; also `cases` left and `waited_s` */
cJSON *store_metrics_runs(store_tx *tx); /* by `state`; also `good`, `failed`, `error`, `skipped` */
cJSON *store_metrics_alerts(store_tx *tx); /* by `kind` and `state` */

/* The newest run that a schedule started for this suite and that has ended: `failed` (0 or 1),
 * `bad` results, and `done_s`, when one last ended as `done`. NULL where there is none. */
cJSON *store_metrics_scheduled(store_tx *tx, const char *project, const char *suite);

int64_t store_size_bytes(store_tx *tx);

/* The names of the project's suites of which a run has measured something. */
cJSON *store_measured_suites(store_tx *tx, const char *project);
