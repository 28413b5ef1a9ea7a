/* aliases.h: one device model under several names has one history. */
#pragma once

#include "store/store.h"

/* Records `aliases`, an object from each other name to its model, or NULL. Series that are filed
 * under another name join the model's, for good. */
bool store_aliases_apply(store *db, const cJSON *aliases, kb_error *err);

/* The model that results of this name are filed under. */
char *store_device_model(store_tx *tx, const char *name);
