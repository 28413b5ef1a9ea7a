/* staged_rows.h: a script's results that are committed, but not yet stored as results. */
#pragma once

#include "store/runs/jobs.h"
#include "util/strv.h"

/* Each batch is a JSON array. Does nothing if the case has a result, or has batches already. */
void store_rows_stage(store_tx *tx, const store_case *script, const char *device_id,
                      const strv *batches);

/* The caller frees the pointers. */
typedef struct {
    cJSON *results; /* NULL if the case has no batch */
    char *device_id;
    bool is_last;
    int64_t reported; /* by the batches before */
    cJSON *failure;   /* of the batches before, or NULL */
} staged_batch;

/* Removes the case's first batch. */
staged_batch store_rows_take(store_tx *tx, const store_case *script);

/* Hands `reported` and `failure` on to the next batch. */
void store_rows_carry(store_tx *tx, const store_case *script, const staged_batch *done);
