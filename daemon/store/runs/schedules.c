#include "store/runs/schedules.h"

#include <stdlib.h>

#include "store/db.h"

store_schedule store_schedule_get(store_tx *tx, const char *key)
{
    store_schedule schedule = {0};
    sqlite3_stmt *query =
        db_query(tx,
                 "SELECT handled_time_ms, (SELECT id FROM runs WHERE id = run"
                 " AND state IN ('queued', 'running')) FROM schedules WHERE key = ?",
                 db_text(key));
    if (db_next(tx, query)) {
        schedule.handled_time_ms = sqlite3_column_int64(query, 0);
        schedule.open_run = sqlite3_column_int64(query, 1);
    }
    db_done(query);
    return schedule;
}

void store_schedule_put(store_tx *tx, const char *key, int64_t handled_time_ms, int64_t run)
{
    db_exec(tx,
            "INSERT INTO schedules (key, handled_time_ms, run) VALUES (?1, ?2, ?3)"
            " ON CONFLICT DO UPDATE SET handled_time_ms = ?2, run = coalesce(?3, run)",
            db_text(key), db_int(handled_time_ms), db_int_or_null(run));
}

void store_schedules_keep_only(store_tx *tx, const cJSON *keys)
{
    char *text = json_print(keys);
    db_exec(tx, "DELETE FROM schedules WHERE key NOT IN (SELECT value FROM json_each(?))",
            db_text(text));
    free(text);
}
