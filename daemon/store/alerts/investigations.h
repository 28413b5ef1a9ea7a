/* investigations.h: how far the confirming and bisecting of each regression has got. */
#pragma once

#include "store/store.h"

enum { MAX_SUBJECTS = 200 }; /* the cases that one run measures again */

/* An alert of the project whose investigation can take a step, or NULL: `alert`, its `good` and
 * `bad` commits and their `last_good_run` and `history_run`, whether it is still `wanted`, whether
 * to start `afresh`, and else the `run` that has ended, with the `finding` and `search` so far. */
cJSON *store_investigation_due(store_tx *tx, const char *project);

/* The series that a job measured for the alert, worst first: `series`, `before`, `after`, `suite`,
 * `device`, `device_kind`, `device_id` and the case's `definition`; and the `paired_run` of the
 * alert's two commits that has measured it again, if one has. */
cJSON *store_investigation_subjects(store_tx *tx, int64_t alert);

/* `due` as above, with its `finding` and `search` brought up to date. With no run to wait for, it
 * has ended. */
void store_investigation_save(store_tx *tx, const cJSON *due, int64_t run);
