/* overview_row.h: one row of the overview: the series of a project, operator, device and metric. */
#pragma once

#include "store/results/kept_overview.h"

/* A series, by the outcome of its latest result. */
typedef enum {
    LATEST_GOOD,
    LATEST_FAILED,
    LATEST_ERROR,
    LATEST_SKIPPED,
    LATEST_THROTTLED,
    LATEST_PLANTED,
    LATEST_ABSENT,
    LATEST_KINDS,
} latest_kind;

/* A run that has the latest result of one of the row's series. */
typedef struct {
    int64_t id, time_ms;
    bool may_have_stepped; /* one of those results is above its series' usual level */
} latest_run;

/* What the overview needs of every row, on the page or not. */
typedef struct {
    int64_t time_ms, series_alerted, counts[LATEST_KINDS];
    latest_run *runs; /* the caller frees these */
    size_t run_count;
} row_facts;

/* Reads the row's series. Sets `kept->facts` and gives the row as JSON text, unless it has none. */
char *overview_row_compute(store_tx *tx, kept_row *kept);

row_facts row_facts_parse(const char *text); /* accepts NULL */

void overview_set_counts(cJSON *holder, const int64_t counts[LATEST_KINDS]);

/* Gives each of store_series_latest() its `speedup`, and returns their geomeans for each impl. */
cJSON *overview_add_speedups(cJSON *series_latest);

/* Rounds an array's numbers to five digits, which is all that a sparkline can use. */
void overview_round(cJSON *numbers);
