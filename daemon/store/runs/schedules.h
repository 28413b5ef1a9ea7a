/* schedules.h: how far each schedule has got, so that a restart neither repeats nor forgets one. */
#pragma once

#include "store/store.h"

typedef struct {
    int64_t handled_time_ms; /* 0 for a schedule never seen before */
    int64_t open_run;        /* its last run, if that has not ended */
} store_schedule;

store_schedule store_schedule_get(store_tx *tx, const char *key);

/* A `run` of 0 keeps the one that is noted. */
void store_schedule_put(store_tx *tx, const char *key, int64_t handled_time_ms, int64_t run);

/* Forgets every schedule whose key is not in this array, so that one that is added again has no
 * missed runs. */
void store_schedules_keep_only(store_tx *tx, const cJSON *keys);
