/* patches.h: the diffs of the runs of `gate --patch` that have not ended. */
#pragma once

#include "store/store.h"

/* Fails the transaction where too many are kept already. */
void store_patch_add(store_tx *tx, int64_t run, const char *diff);

typedef struct {
    char *diff, *sender; /* NULL where there is none; the sender is a token's name */
} store_patch;

store_patch store_patch_get(store_tx *tx, int64_t run);
void store_patch_free(store_patch *patch);

bool store_patch_is_open(store_tx *tx, int64_t run);

/* Whether the run, open or not, is a patch from the token of this name. */
bool store_patch_is_from(store_tx *tx, int64_t run, const char *token_name);
