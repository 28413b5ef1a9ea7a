/* pairing.h: the cases of a paired run's job, attempt by attempt. */
#pragma once

#include "gate/pooled.h"
#include "gate/touched.h"
#include "store/runs/jobs.h"

typedef struct {
    const cJSON *base, *head; /* arrays of cases; either may be NULL */
    const cJSON *only;        /* an array of keys, or NULL for all */
    touched_files *touched;   /* NULL to measure cases whatever their `paths` */
} pairing_cases;

/* Adds each case's first attempt, with its two sides next to each other. */
void pairing_add_first(store_tx *tx, const store_job *job, const pairing_cases *cases);

typedef struct {
    int64_t pair;
    cJSON *only_calls; /* those of its script that are in doubt; NULL to run it as planned */
} pair_in_doubt;

typedef struct {
    int attempt;
    pair_in_doubt *pairs; /* the planned pairs to measure again */
    size_t pair_count, unsettled_cases, cases;
    /* Once all are settled: the slower cases, then the faster ones. None in a gate that passes. */
    pooled_cases changed;
} next_attempt;

/* Call this once every case of the job has a result. It judges the attempts so far, in a read
 * transaction of its own, and lists what is not settled: nothing, for a job that is not paired. */
bool pairing_find_next(store *db, const store_job *job, next_attempt *next, kb_error *err);

/* Adds that attempt to the job. False if it is empty, or the job has been cancelled meanwhile. */
bool pairing_add_next(store_tx *tx, const store_job *job, const next_attempt *next);

void pairing_free_next(next_attempt *next);
