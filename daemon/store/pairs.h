/* pairs.h: what the store keeps of paired runs beyond what every run has. */
#pragma once

#include "store/jobs.h"

void store_pair_set_fetch_ref(store_tx *tx, int64_t run, const char *ref);
void store_pair_set_base(store_tx *tx, int64_t run, const char *commit);
void store_pair_set_unbuilt(store_tx *tx, int64_t run, const char *side);

/* If the job is a paired run's, only this device may take it from now on. */
void store_pair_pin_job(store_tx *tx, const store_job *job, const char *device_id);

/* `id`, `state`, `purpose`, `message`, `unbuilt_side`, and how many of its cases were `cut_short`
 * by a busy device or a cancel. NULL unless it is a paired run. */
cJSON *store_pair_get(store_tx *tx, int64_t run);
