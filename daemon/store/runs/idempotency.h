/* idempotency.h: which run each Idempotency-Key made. A key lasts as long as its run. */
#pragma once

#include "store/store.h"

/* The run, or 0 for a new or NULL key. Fails the transaction if the key came with another request.
 */
int64_t store_idempotency_find(store_tx *tx, const char *key, const char *request_digest);

void store_idempotency_add(store_tx *tx, const char *key, const char *request_digest, int64_t run);
