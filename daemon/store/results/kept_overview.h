/* kept_overview.h: the overview's rows and verdicts, as they were last computed.
 *
 * Reading one gives a stamp, which triggers change whenever one of its inputs changes. Whatever is
 * computed in that snapshot is kept under that stamp, in any later transaction, and is given back
 * only while the stamp is still current. */
#pragma once

#include "store/results/earlier_runs.h"

typedef struct {
    char text[200];
} kept_stamp;

typedef struct {
    int64_t id;
    char *operator_name, *project, *device, *metric; /* the device is "" where there is none */
    char *outdated; /* NULL if it is current, and else the stamp to keep it under */
    char *facts;    /* NULL if it is outdated, or has no series to show */
} kept_row;

typedef struct {
    kept_row *items; /* by operator, project, device and metric */
    size_t count;
} kept_rows;

kept_rows store_kept_rows(store_tx *tx, const char *project); /* NULL means all */
void kept_rows_free(kept_rows *rows);

cJSON *store_kept_row_json(store_tx *tx, const kept_row *row);
void store_keep_row(store_tx *tx, const kept_row *row, const char *json);

/* The row of a series, if `result` is its latest and it is not retired; else NULL. */
const kept_row *store_row_of_latest(store_tx *tx, const kept_rows *rows, int64_t series,
                                    int64_t result);

/* store_earlier_runs(), for the first of the row's series whose latest result is in `run` and that
 * has any. */
earlier_runs store_earlier_runs_in_row(store_tx *tx, const kept_row *row, int64_t run);

typedef struct {
    kept_stamp stamp; /* empty until store_track_run() */
    bool is_current;
    cJSON *verdict; /* the caller's; or NULL */
} kept_run;

/* The verdict that was reached from these inputs. With NULL for `earlier`, whether the run is known
 * to have no earlier run. */
kept_run store_kept_run(store_tx *tx, int64_t run, const earlier_runs *earlier,
                        bool may_have_stepped);
void store_track_run(store_tx *tx, int64_t run);
void store_keep_run(store_tx *tx, int64_t run, const kept_stamp *stamp, const cJSON *verdict);

/* Stops tracking the runs after `since_ms` that are not in the array `shown`, and those that are
 * `window_ms` older than their project's newest. */
void store_forget_runs(store_tx *tx, const char *project, int64_t since_ms, const cJSON *shown,
                       int64_t window_ms);
