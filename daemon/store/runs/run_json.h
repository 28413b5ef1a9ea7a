/* run_json.h: runs and their jobs as the API shows them. Code that decides on a run uses runs.h. */
#pragma once

#include "store/store.h"

/* Fails the transaction where there is no such run. */
cJSON *store_run_get(store_tx *tx, int64_t id);

typedef struct {
    const char *project, *suite, *state, *purpose, *branch;
    const char *commit; /* or a prefix */
} store_run_filter;

cJSON *store_run_list(store_tx *tx, const store_run_filter *filter, store_page *page);
