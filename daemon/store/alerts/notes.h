/* notes.h: what people wrote on the timeline, and what else a trend is marked with. */
#pragma once

#include "store/results/period.h"

typedef struct {
    const char *text, *author;
    int64_t time_ms;
    const char *commit; /* or a prefix; where it is set, its place in history is the time */
    const char *project, *device, *operator_name; /* NULL for all */
} store_new_note;

int64_t store_note_add(store_tx *tx, const store_new_note *note);

/* Both fail the transaction where there is no such note. */
cJSON *store_note_get(store_tx *tx, int64_t id);
void store_note_remove(store_tx *tx, int64_t id);

/* A note for all projects, devices or operators matches any. NULL matches every note. */
typedef struct {
    const char *project, *device, *operator_name;
    int64_t from_ms, to_ms;
} store_note_filter;

cJSON *store_note_list(store_tx *tx, const store_note_filter *filter, store_page *page);

/* The points of a series' default branch whose `software` is not that of the point before, which
 * is given as `software_before`. */
cJSON *store_software_changes(store_tx *tx, int64_t series, const store_period *period);
