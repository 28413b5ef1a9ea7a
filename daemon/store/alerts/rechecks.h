/* rechecks.h: history jobs that wait to be compared with the results before them, and how far the
 * measuring again of their slower cases has got. */
#pragma once

#include "store/store.h"

/* The project's oldest recheck that can take a step, or NULL: its `job`, that job's `history_run`,
 * `suite`, `commit`, `device`, `device_kind` and `device_id`; the `last_good_run` that it has
 * reached; and its `search`, with the `run` that has ended and that run's `run_state`. */
cJSON *store_recheck_due(store_tx *tx, const char *project);

/* The newest run before `before_run` (any, for 0) that holds the previous usable figure of some of
 * the job's series, or NULL: `run`, its `commit` unless it was imported, and those `series`.
 * A result that was measured after a later commit's is left out: that one was already checked. */
cJSON *store_recheck_next_base(store_tx *tx, int64_t job, int64_t before_run);

/* The job's case that gave `result`, or NULL: its `definition`, and the up to `count` usable
 * figures that came `earlier`. */
cJSON *store_recheck_case(store_tx *tx, int64_t job, int64_t result, int count);

/* `due` as above, brought up to date; `run` is the one to wait for, or 0. With no `last_good_run`,
 * the recheck is over. */
void store_recheck_save(store_tx *tx, const cJSON *due, int64_t run);
