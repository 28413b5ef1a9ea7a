/* alerts.h: alerts, as docs/reference/alerts.md shows them. */
#pragma once

#include "store/alerts/history.h"
#include "store/results/period.h"

/* For the analysis. None of these touches what a person wrote. */

/* An alert that was withdrawn from the same run, or else a new one. A new one takes the state and
 * note of `parent`, the alert that its series leave, unless that is 0. */
int64_t store_alert_open(store_tx *tx, const char *project, const series_change *lead,
                         int64_t parent);
/* Moves it to `lead`, unless a paired run has confirmed one of its series where it is. */
void store_alert_place(store_tx *tx, int64_t id, const series_change *lead,
                       const cJSON *explanation);
void store_change_assign(store_tx *tx, int64_t change, int64_t alert); /* 0 for none */

/* Closes `id`. `into` gains its note, and its state where nobody has set one. */
void store_alert_merge(store_tx *tx, int64_t id, int64_t into);

/* Resolves or reopens it as its changes say, and records any news. */
void store_alert_settle(store_tx *tx, int64_t id);

/* For people. Those that take an id fail the transaction where there is no such alert. */

cJSON *store_alert_get(store_tx *tx, int64_t id);

/* 0 and NULL match everything. */
typedef struct {
    const char *project, *state, *kind, *operator_name, *device;
    const char *commit; /* or a prefix */
    int64_t series;
} store_alert_filter;

cJSON *store_alert_list(store_tx *tx, const store_alert_filter *filter, store_page *page);

/* Its series, worst first. The page's key is a count of those before. */
cJSON *store_alert_series(store_tx *tx, int64_t id, store_page *page);

/* NULL leaves the state or the note as it is, and an empty note removes it. */
void store_alert_triage(store_tx *tx, int64_t id, const char *state, const char *note,
                        const char *by);

/* Oldest first: `id`, `alert`, `event` and `time`. */
cJSON *store_alert_news(store_tx *tx, store_page *page);

/* A series' change points, oldest first. */
cJSON *store_series_changes(store_tx *tx, int64_t series, const store_period *period);
