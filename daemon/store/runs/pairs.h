/* pairs.h: what the store keeps of paired runs beyond what every run has. */
#pragma once

#include "model/acceptance.h"
#include "model/gate.h"
#include "store/runs/jobs.h"
#include "store/runs/runs.h"

/* For the store's queries on `runs`. A run's base commit is unknown until it is checked out, and
 * an import may have none. The service also confirms regressions with runs that have no base. */
#define RUN_IS_PAIRED                                                                              \
    "(base_commit_id IS NOT NULL OR (purpose <> 'history'"                                         \
    " AND NOT (source = 'alert' AND json_type(request_json, '$.base') IS NULL)))"

/* For queries on `cases c`: it is a script itself, not a case that one reported. */
#define CASE_IS_SCRIPT                                                                             \
    "json_type(c.case_json, '$.script') IS NOT NULL"                                               \
    " AND json_type(c.case_json, '$.reported') IS NULL"

void store_pair_set_fetch_ref(store_tx *tx, int64_t run, const char *ref);
void store_pair_set_base(store_tx *tx, int64_t run, const char *commit);
void store_pair_set_unbuilt(store_tx *tx, int64_t run, run_side side);

/* If the job is a paired run's, only this device may take it from now on. */
void store_pair_pin_job(store_tx *tx, const store_job *job, const char *device_id);

typedef struct {
    int64_t run; /* 0 unless it is a paired run */
    run_state state;
    run_purpose purpose;
    char *message;         /* or NULL; the caller frees it */
    run_side unbuilt_side; /* the side that does not build, or SIDE_NONE */
    size_t untouched;      /* cases left out because the change does not touch their `paths` */
    bool cut_short;        /* cases were skipped for a busy device or a cancel */
} store_pair;

store_pair store_pair_get(store_tx *tx, int64_t run);

void store_pair_set_only(store_tx *tx, int64_t run, const cJSON *keys);
void store_pair_add_untouched(store_tx *tx, int64_t run, int64_t cases);

/* An open paired run whose jobs are all done, or 0. */
int64_t store_pair_next_to_judge(store_tx *tx);

/* Stores the verdict of such a run and makes it `done`, or replaces the verdict of a run that is
 * done. Does nothing to a run that has been cancelled meanwhile. */
void store_pair_set_gate(store_tx *tx, int64_t run, gate_outcome outcome);

/* Cancels the run if it only waits for its verdict, and so has no open job to cancel. */
void store_pair_cancel_unjudged(store_tx *tx, int64_t run);

/* Keeps a case as each side has it, either of which may be NULL, and gives the pair's id. */
int64_t store_pair_plan(store_tx *tx, const store_job *job, const cJSON *base, const cJSON *head);

/* Adds the pair's case of that side to its job, with the id as `pair`, if the side has one.
 * Unless `only_calls` is NULL, it replaces the case's own. */
void store_pair_add_case(store_tx *tx, int64_t pair, run_side side, int attempt,
                         const cJSON *only_calls);

/* Where a side has failed on an input that only it had, gives the seed of that input to the pair's
 * pending cases, so that a flaw of both sides is not blamed on one. */
void store_pair_share_failing_seeds(store_tx *tx, const store_job *job);

/* Adds to `cases` those that the pair's script has reported so far, on either side. */
void store_pair_add_reported(store_tx *tx, const store_job *job, int64_t pair, cJSON *cases);

/* The case that gave this result of the pair, or NULL. The caller frees it. */
cJSON *store_pair_case_of(store_tx *tx, const store_job *job, int64_t pair, int64_t result);

/* That side's result for which counters were read or refused, or 0. */
int64_t store_pair_inspected(store_tx *tx, int64_t run, int64_t series, run_side side);

int store_pair_last_attempt(store_tx *tx, const store_job *job); /* 0 unless it is paired */

/* One result of a paired run. Pointers are borrowed, and numbers 0 where they are not known. */
typedef struct {
    int64_t series, job, result, pair;
    int64_t cases; /* the series of its job's first attempt, times the run's jobs */
    int attempt;
    bool is_base, base_planned, head_planned, higher_is_better, throttled;
    bool is_script; /* the result of a script itself, not one that it reported */
    const char *status, *reason, *verdict;
    double value, interval, tick, min_change;
    const cJSON *quantiles;
    double host_ns, host_interval_ns;
    bool cpu_bound, in_gate;
    const char *metric;
    const char *call;     /* the id of the script's call that it comes from, or NULL */
    const cJSON *outputs; /* the sketches of that call's outputs, or NULL */
} store_attempt;

/* Scripts' own results first, then in the order of series, job and attempt. A `job` of 0 means all.
 * An attempt that still awaits one of its sides is left out. */
void store_pair_each_attempt(store_tx *tx, int64_t run, int64_t job,
                             void (*visit)(void *context, const store_attempt *row), void *context);

/* Its time is now. `cases` are those that it clears in this run. */
void store_pair_accept(store_tx *tx, int64_t run, const acceptance *added,
                       const accepted_case *cases, size_t count);

/* Appends the acceptances that apply to the run, newest first. First come its own. It also inherits
 * one for each case that was accepted, before it was queued, in another run of its commit or of the
 * pull request that it merges. An uploaded run inherits none, since it was judged without them. */
void store_pair_acceptances(store_tx *tx, int64_t run, acceptance_list *list);
