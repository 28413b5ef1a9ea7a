/* holds.h: devices that are lent out for a while. */
#pragma once

#include "store/store.h"

/* Replaces any hold that the device has. `reason` may be NULL. */
void store_hold_put(store_tx *tx, const char *device_id, int64_t until_ms, const char *held_by,
                    const char *reason);
void store_hold_lift(store_tx *tx, const char *device_id);

/* Keeps the hold's end and holder. False if no hold is in force. */
bool store_hold_set_reason(store_tx *tx, const char *device_id, const char *reason);

int64_t store_hold_until_ms(store_tx *tx, const char *device_id); /* may be past; 0 for none */
cJSON *store_hold_get(store_tx *tx, const char *device_id);       /* NULL unless it is in force */
