/* retention.h: removes the bulky parts of runs that ended before a time. Results stay.
 * Each call does one short piece of work, and gives false when none is left. */
#pragma once

#include "store/store.h"

typedef struct {
    int64_t ended_before_ms;
    int64_t run, after_result; /* how far it has come; start from 0 */
} store_expiry;

/* Leaves one line that says what became of the log. */
bool store_expire_log(store_tx *tx, store_expiry *expiry);

/* Spares paired results, whose verdict is worked out from their distributions at each reading. */
bool store_expire_distributions(store_tx *tx, store_expiry *expiry);

/* SASS that no result has come with since then. */
bool store_expire_code(store_tx *tx, store_expiry *expiry);
