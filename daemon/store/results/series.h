/* series.h: series, their identity and the summary that each keeps. */
#pragma once

#include "store/store.h"

/* The series that a result belongs to, made if it is new. `identity` is from catalog_identity().
 * Fails the transaction if the series is kept in another unit or direction. */
int64_t store_series_for(store_tx *tx, const char *project, const cJSON *identity,
                         const cJSON *result);

/* Whether the above would take this result of the run. It leaves the transaction sound. */
bool store_series_check_unit(store_tx *tx, int64_t run, const cJSON *identity, const cJSON *result,
                             kb_error *err);

/* Shows the series under this result's operator, impl and params, which differ from its own after
 * a rename or once a param was added. Only a run on the default branch does that, and not one of a
 * commit before the series' latest. */
void store_series_relabel(store_tx *tx, int64_t id, int64_t run, const char *project,
                          const cJSON *result);

bool store_series_has_label(store_tx *tx, int64_t id, const cJSON *result);

/* Makes a series visible. Where its default branch has gained points, or lost some if the number
 * is negative, rewrites its summary and lists it as changed. */
void store_series_refresh(store_tx *tx, int64_t id, int64_t added_points);

/* Fails the transaction where there is no such series. */
cJSON *store_series_get(store_tx *tx, int64_t id);

enum { SERIES_SEARCH_WORDS = 16 };

typedef struct {
    const char *project, *operator_name, *impl, *device;
    const char *search; /* a filter of up to SERIES_SEARCH_WORDS words */
} store_series_filter;

cJSON *store_series_list(store_tx *tx, const store_series_filter *filter, store_page *page);

/* The `name` of each device model that has series, and how many `series`. */
cJSON *store_series_models(store_tx *tx);
