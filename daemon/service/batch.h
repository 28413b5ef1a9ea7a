/* batch.h: long work on the store as a row of short transactions, so that others get their turns.
 * Start from {.db, .stopping}. */
#pragma once

#include <stdatomic.h>

#include "store/store.h"

typedef struct {
    store *db;
    const atomic_bool *stopping;
    store_tx *tx; /* NULL between transactions */
    int64_t due_ns;
} batch;

store_tx *batch_tx(batch *work); /* begins one if need be */

/* Whether the transaction has had its time, or has failed. */
bool batch_is_due(const batch *work);

/* Commits. False too where the service is stopping. */
bool batch_end(batch *work, kb_error *err);

/* Sweeps hidden runs away and settles the summaries: see store/imports/imports.h. */
bool batch_tidy(batch *work, kb_error *err);
