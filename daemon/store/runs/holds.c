#include "store/runs/holds.h"

#include "base/clock.h"
#include "store/db.h"

void store_hold_put(store_tx *tx, const char *device_id, int64_t until_ms, const char *held_by,
                    const char *reason)
{
    db_exec(tx, "REPLACE INTO holds (device_id, until_ms, held_by, reason) VALUES (?, ?, ?, ?)",
            db_text(device_id), db_int(until_ms), db_text(held_by), db_text(reason));
}

void store_hold_lift(store_tx *tx, const char *device_id)
{
    db_exec(tx, "DELETE FROM holds WHERE device_id = ?", db_text(device_id));
}

bool store_hold_set_reason(store_tx *tx, const char *device_id, const char *reason)
{
    return db_exec(tx, "UPDATE holds SET reason = ? WHERE device_id = ? AND until_ms > ?",
                   db_text(reason), db_text(device_id), db_int(clock_epoch_ms()));
}

int64_t store_hold_until_ms(store_tx *tx, const char *device_id)
{
    return db_first_int(
        tx, db_query(tx, "SELECT until_ms FROM holds WHERE device_id = ?", db_text(device_id)));
}

cJSON *store_hold_get(store_tx *tx, const char *device_id)
{
    return db_first_json(tx, db_query(tx,
                                      "SELECT until_ms, held_by, reason FROM holds"
                                      " WHERE device_id = ? AND until_ms > ?",
                                      db_text(device_id), db_int(clock_epoch_ms())));
}
