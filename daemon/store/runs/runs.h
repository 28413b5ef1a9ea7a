/* runs.h: runs, as the API shows them. */
#pragma once

#include "store/store.h"

/* Strings are borrowed. Those not marked may be NULL, and numbers 0, where they are not known. */
typedef struct {
    const char *purpose; /* required */
    const char *project; /* required */
    const char *source;  /* required */
    const char *uuid;    /* by default a new one */
    const char *branch;  /* by default the project's */
    int64_t time_ms;     /* by default now */
    const char *suite, *filter, *requested_by;
    const char *commit, *subject, *author, *base_commit;
    int64_t commit_time_ms, commit_depth;
    const cJSON *request; /* as it was asked for */
    bool finished;        /* it has no jobs, as an import has none, and is `done` from the start */
    bool hidden;          /* it and its results are left out of everything until it is shown */
} store_new_run;

int64_t store_run_add(store_tx *tx, const store_new_run *run);

/* Fails the transaction where there is no such run. */
cJSON *store_run_get(store_tx *tx, int64_t id);
bool store_run_has_ended(store_tx *tx, int64_t id);

typedef struct {
    const char *project, *suite, *state, *purpose, *branch;
    const char *commit; /* or a prefix */
} store_run_filter;

cJSON *store_run_list(store_tx *tx, const store_run_filter *filter, store_page *page);
bool store_has_runs(store_tx *tx);

/* Ends a run that has no jobs as `failed`. */
void store_run_fail(store_tx *tx, int64_t id, const char *message);

/* Works out the run's state, times and message again from its jobs. */
void store_run_settle(store_tx *tx, int64_t id);

/* The one commit that starts with `prefix`, among those of `project` unless that is NULL. Gives
 * `prefix` itself where none does, and NULL for NULL; fails the transaction where several do. */
char *store_commit_resolve(store_tx *tx, const char *project, const char *prefix);
