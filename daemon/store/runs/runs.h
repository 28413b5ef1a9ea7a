/* runs.h: adding runs, and reading them as structs. run_json.h has the API's form. */
#pragma once

#include "model/run.h"
#include "model/run_request.h"
#include "store/store.h"

/* Such a run stays open after its last job is done, until store_pair_set_gate(). */
#define RUN_LACKS_VERDICT "(runs.base_commit_id IS NOT NULL AND runs.gate IS NULL)"

/* Strings are borrowed. Unknown optional strings are NULL, and unknown numbers 0. */
typedef struct {
    run_purpose purpose;
    const char *project; /* required */
    const char *source;  /* required */
    const char *uuid;    /* by default a new one */
    const char *branch;  /* by default the project's */
    int64_t time_ms;     /* by default now */
    const char *suite, *filter, *requested_by;
    const char *commit, *subject, *author, *base_commit;
    int64_t commit_time_ms, commit_depth, seed;
    const cJSON *request; /* as it was asked for */
    bool finished;        /* an import's run: it has no jobs and is `done` from the start */
    bool hidden;          /* no query returns the run or its results until it is made visible */
} store_new_run;

int64_t store_run_add(store_tx *tx, const store_new_run *run);

/* It owns everything that it points to, and store_run_free() releases that. */
typedef struct {
    int64_t id; /* 0 where there is no such run */
    run_state state;
    bool is_history, is_patch;
    run_side unbuilt_side; /* the side of a paired run that does not build */
    char *project, *source, *message;
    char *commit, *base;         /* hashes, which are NULL until the run is checked out */
    char *harness_commit[SIDES]; /* see build_source */
    char *fetch_ref;             /* see run_submission; or NULL */
    cJSON *only;                 /* likewise */
    run_request request;
    int64_t seed;
} store_run;

store_run store_run_load(store_tx *tx, int64_t id);
void store_run_free(store_run *run);

build_source store_run_source(const store_run *run, run_side side); /* borrows from it */
/* The run's id stands in where it has no seed or is gone, so that each call gives the same. */
int64_t store_run_seed(store_tx *tx, int64_t id);

/* Both fail the transaction where there is no such run. */
run_state store_run_state(store_tx *tx, int64_t id);
bool store_run_has_ended(store_tx *tx, int64_t id);

/* The commit of the project's latest other history run that was built with its own kbench.json, on
 * this run's branch or the default one; or NULL. */
char *store_run_last_built_commit(store_tx *tx, int64_t id);

bool store_has_runs(store_tx *tx);

/* Ends a run that has no jobs as `failed`. */
void store_run_fail(store_tx *tx, int64_t id, const char *message);

/* Recomputes the run's state, times and message from its jobs. */
void store_run_settle(store_tx *tx, int64_t id);
