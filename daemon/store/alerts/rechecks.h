/* rechecks.h: history jobs that wait to be compared with earlier results, and the progress of
 * measuring their slower cases again. */
#pragma once

#include "model/investigation.h"
#include "store/store.h"

/* The project's oldest recheck that can take a step, or NULL. */
recheck *store_recheck_due(store_tx *tx, const char *project);

typedef struct {
    int64_t run;     /* 0 where there is none */
    char *commit;    /* NULL if the run was imported. The caller frees this and `series` */
    int64_t *series; /* the job's series whose previous usable result is in this run */
    size_t series_count;
} recheck_base;

/* The newest such run before `last_good_run`, or the newest of all if that is 0. A series that
 * already has a result at a later commit is left out, since that result has been checked. */
recheck_base store_recheck_next_base(store_tx *tx, const recheck *check);

enum { MAX_EARLIER_VALUES = 5 };

typedef struct {
    /* As a subject's, and the caller frees them. `key` is NULL if there is no such case. */
    char *key, *earlier_key;
    double earlier[MAX_EARLIER_VALUES]; /* the series' last usable values before the job */
    int earlier_count;
} recheck_case;

/* The job's case that gave `result`. */
recheck_case store_recheck_case(store_tx *tx, const recheck *check, int64_t result);

/* `run` is the run to wait for, or 0. A recheck with no `last_good_run` is over, and is deleted. */
void store_recheck_save(store_tx *tx, const recheck *check, int64_t run);
