/* machine_code.h: kernels' SASS, kept once for each `code_hash`. */
#pragma once

#include "store/store.h"

/* Moves the `sass` of each entry of a result's `machine_code`, which may be NULL, into the store.
 */
void store_code_take(store_tx *tx, cJSON *code);

/* The caller frees it. Fails the transaction where there is none. */
char *store_code_get(store_tx *tx, const char *hash);
