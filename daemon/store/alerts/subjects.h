/* subjects.h: the part of `search_json` that bisections and rechecks share. Private to this folder.
 */
#pragma once

#include "base/json.h"
#include "model/investigation.h"
#include "store/store.h"

void subjects_from_json(remeasurement *cases, const cJSON *search); /* `subjects` and `retries` */
cJSON *subjects_to_json(const remeasurement *cases);

/* case_pairing_key() of a case as the store keeps it. */
char *subjects_key(const char *case_json, const char *device_kind);

/* The same for the case that gave the series its result in that run; or NULL. */
char *subjects_key_in_run(store_tx *tx, int64_t run, int64_t series);
