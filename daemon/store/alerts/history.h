/* history.h: what the analysis of history reads and writes: series' points, and their changes. */
#pragma once

#include <stddef.h>

#include "store/store.h"

/* Where a run stands in history. */
typedef struct {
    int64_t time_ms, depth, run_time_ms, run;
    uint64_t commit; /* a hash; 0 for none */
} history_place;

int history_place_order(const history_place *a, const history_place *b); /* as strcmp() */

typedef enum { POINT_GOOD, POINT_BAD, POINT_MISSING, POINT_BUSY } point_kind;

typedef struct {
    history_place place;
    int64_t result; /* 0 for a run that should have had the series and did not */
    point_kind kind;
    double value;          /* NaN unless it is good and was not throttled */
    double tolerance_used; /* NaN unless it is good and gave the share */
    bool job_failed;       /* it is an error because its whole job failed */
    uint64_t timer;        /* a hash of `software.timer`; 0 for none */
    bool backfilled;
} history_point;

typedef struct {
    int64_t series, revision;
    char *project;         /* the caller frees it */
    history_point *points; /* of the default branch, oldest first; the caller frees them */
    size_t count;
    bool truncated, retired, higher_is_better;
    bool planted;            /* one of the faults that selftest must catch */
    bool imported;           /* its latest result was */
    double tick, min_change; /* of its latest good result; 0 where not known */
    int64_t total_points, latest_result, analysed_points, analysed_result;
} series_history;

/* The first changed series after `after` whose latest job has ended, with its last `most` points.
 * A `series` of 0 means none. */
series_history store_history_next(store_tx *tx, int64_t after, size_t most);
void store_history_analysed(store_tx *tx, const series_history *history);

int64_t store_series_count(store_tx *tx, const char *project);
int64_t store_analysis_pending(store_tx *tx); /* 0 once alerts reflect every job that has ended */

typedef enum {
    ALERT_REGRESSION,
    ALERT_IMPROVEMENT,
    ALERT_BROKEN,
    ALERT_MISSING,
    ALERT_ACCURACY
} alert_kind;
extern const char *const alert_kind_names[];

typedef enum { ENDED_NOT, ENDED_RETURNED, ENDED_RETIRED, ENDED_WITHDRAWN } change_end;

/* A row of the table `changes`, which says what each field means. */
typedef struct {
    int64_t id, series, alert;
    alert_kind kind;
    history_place earliest, last_good, first, latest;
    int64_t last_good_result, result;
    double before, after; /* levels; for ALERT_ACCURACY, shares of the tolerance */
    bool drift, sure, recovery, news, dirty;
    change_end ended;
} series_change;

/* Start from {0}, and free `items`. */
typedef struct {
    series_change *items;
    size_t count, capacity;
} change_list;

series_change *change_list_add(change_list *list, series_change change);

change_list store_changes_of_series(store_tx *tx, int64_t series, int64_t from_ms);

/* Adds it where its id is 0. One that is withdrawn is kept only if it is part of an alert. */
void store_change_save(store_tx *tx, const series_change *change);

/* The next project that is listed as changed, or NULL. */
char *store_changed_project(store_tx *tx);

/* Its dirty changes, all that may lie where they do or later, and the rest of their alerts. */
change_list store_changes_to_group(store_tx *tx, const char *project);
void store_project_grouped(store_tx *tx, const char *project);
