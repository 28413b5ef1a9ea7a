/* period.h: a stretch of history, which is the same for every series. */
#pragma once

#include "store/store.h"

/* Every end is included, and all of them apply. */
typedef struct {
    int64_t from_ms, to_ms; /* by a run's place in history: its commit's time, if known */
    int64_t since_ms;       /* by when a run was made */
    int64_t first_run,
        last_run; /* 0 for none. Unlike times, they separate the runs of one commit */
} store_period;

#define STORE_ALL_TIME ((store_period){INT64_MIN, INT64_MAX, INT64_MIN, 0, 0})

/* Fails the transaction where the period names a run that does not exist. */
void store_period_check(store_tx *tx, const store_period *period);

/* The times that the period spans, for what has a time but no run, such as a note. */
void store_period_times(store_tx *tx, const store_period *period, int64_t *from_ms, int64_t *to_ms);

/* For the store's own queries: keeps one that joins `runs` to the runs of the period. */
struct db_filter;
void db_filter_period(struct db_filter *filter, const store_period *period);
