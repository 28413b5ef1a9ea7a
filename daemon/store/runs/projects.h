/* projects.h: git projects, and their runs on the way to a device. Each job of such a run is in the
 * stage `checkout` until its commit is known, then `build`, and has cases only from `measure` on.
 */
#pragma once

#include "store/runs/jobs.h"
#include "store/runs/runs.h"

char *store_default_branch(store_tx *tx, const char *project); /* NULL for an unknown project */

/* Series' summaries follow the default branch, so a change rewrites them. */
void store_default_branch_set(store_tx *tx, const char *project, const char *branch);

char *store_followed_commit(store_tx *tx, const char *key, const char *branch); /* or NULL */
void store_followed_commit_set(store_tx *tx, const char *project, const char *key,
                               const char *branch, const char *commit, int64_t run);

/* `keys` is an array with the key of each `follow` entry. Editing an entry changes its key, so a
 * new key takes over the places of the keys that are gone: on each branch, the place furthest
 * behind. */
void store_followed_set_keys(store_tx *tx, const char *project, const cJSON *keys);

typedef struct {
    store_run *items;
    size_t count;
} store_runs;

void store_runs_free(store_runs *runs);

/* The project's runs that are in the stage `checkout`: by priority, then those that somebody asked
 * for before those of followed branches, then oldest first. */
store_runs store_runs_to_check_out(store_tx *tx, const char *project);

int64_t store_last_run(store_tx *tx); /* the highest id */

/* Whether a run after `*last_run`, other than one of a followed branch, waits for its checkout.
 * If none does, `*last_run` is advanced, so that the next call reads only newer runs. */
bool store_run_requested_since(store_tx *tx, const char *project, int64_t *last_run);

/* The run to build next, or 0. One waits while `max_ahead` other commits are built and ahead of it
 * in its device's queue, which bounds the builds that must be kept. */
int64_t store_run_to_build(store_tx *tx, const char *project, int max_ahead);

typedef struct {
    const char *id, *branch, *subject, *author;
    int64_t time_ms, history_time_ms, depth;
} store_commit;

void store_run_set_commit(store_tx *tx, int64_t run, const store_commit *commit);
void store_run_set_harness(store_tx *tx, int64_t run, run_side side, const char *commit);

/* The earlier history or gate runs that ask for the same work as
 * `run` at another commit of its branch, and have not had a device yet. */
store_runs store_runs_waiting_before(store_tx *tx, int64_t run);

/* A history run that has measured all that `request` asks for at its `commit`, a whole hash, or is
 * about to; or 0. `device_id` is NULL for any device of the model. */
int64_t store_run_covering(store_tx *tx, const run_request *request, const char *model,
                           const char *device_id);

/* The open runs whose jobs need their builds. */
store_runs store_runs_using_builds(store_tx *tx, const char *project);

/* The cases of the last job with the same suite, filter and device that precedes this job in
 * history: on its branch, else on the default one. With a `script`, only the cases it reported. */
cJSON *store_earlier_cases(store_tx *tx, const store_job *job, const char *script);

/* Takes a case that has no result out of its job; false if it has one. */
bool store_case_remove(store_tx *tx, const store_job *job, const store_case *pending);

/* Adds a case, with the side and attempt of `like`, together with its result. */
void store_case_add_finished(store_tx *tx, const store_job *job, const store_case *like,
                             const cJSON *definition, const cJSON *result);
