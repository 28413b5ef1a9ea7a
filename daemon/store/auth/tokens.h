/* tokens.h: named bearer tokens. Only a digest is stored; they are random, so it needs no salt. */
#pragma once

#include "store/store.h"

typedef struct {
    char name[128];
    bool may_write, may_patch;
} store_token;

/* Gives a name this secret, in place of any other. A revoked secret stays revoked. */
void store_token_put(store_tx *tx, const char *name, const char *secret, const char *scope);

/* False for a secret that is unknown or revoked. */
bool store_token_find(store_tx *tx, const char *secret, store_token *token);

/* Fails the transaction where the name has a token that is not revoked. */
void store_token_create(store_tx *tx, const char *name, const char *secret, const char *scope);

/* Fails the transaction for an unknown name. Revoking twice is revoking once. */
void store_token_revoke(store_tx *tx, const char *name);

/* Each with `name`, `scope`, `created_time` and perhaps `revoked_time`, by name. */
cJSON *store_token_list(store_tx *tx);
