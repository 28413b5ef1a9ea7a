#include "store/runs/allocations.h"

#include "base/clock.h"
#include "store/db.h"

/* ?2 is the present time. */
#define SELECT_ALLOCATION                                                                          \
    "SELECT name, slurm_job, node, submitted_time_ms, granted_time_ms, ended_time_ms,"             \
    " (coalesce(granted_time_ms, ended_time_ms, ?2) - submitted_time_ms) / 1000.0 AS waited_s"     \
    " FROM allocations"

void store_allocation_submit(store_tx *tx, const char *name, int64_t job, const char *device_id)
{
    db_exec(tx,
            "INSERT INTO allocations (name, job, device_id, submitted_time_ms) VALUES (?, ?, ?, ?)",
            db_text(name), db_int(job), db_text(device_id), db_int(clock_epoch_ms()));
}

void store_allocation_grant(store_tx *tx, const char *name, const char *slurm_job, const char *node)
{
    db_exec(tx,
            "UPDATE allocations SET granted_time_ms = ?, slurm_job = ?, node = ? WHERE name = ?",
            db_int(clock_epoch_ms()), db_text(slurm_job), db_text(node), db_text(name));
}

void store_allocation_end(store_tx *tx, const char *name)
{
    db_exec(tx, "UPDATE allocations SET ended_time_ms = ? WHERE name = ?", db_int(clock_epoch_ms()),
            db_text(name));
}

strv store_allocations_open(store_tx *tx, const char *device_id)
{
    strv names = {0};
    sqlite3_stmt *query = db_query(tx,
                                   "SELECT name FROM allocations WHERE ended_time_ms IS NULL"
                                   " AND (?1 IS NULL OR device_id = ?1)",
                                   db_text(device_id));
    while (db_next(tx, query))
        strv_add(&names, db_column_text(query, 0));
    return names;
}

cJSON *store_allocations_of_job(store_tx *tx, int64_t job)
{
    return db_all_json(tx, db_query(tx, SELECT_ALLOCATION " WHERE job = ?1 ORDER BY rowid",
                                    db_int(job), db_int(clock_epoch_ms())));
}

cJSON *store_allocation_of_device(store_tx *tx, const char *device_id)
{
    return db_first_json(tx, db_query(tx,
                                      SELECT_ALLOCATION
                                      " WHERE device_id = ?1 AND ended_time_ms IS NULL AND job IN"
                                      " (SELECT id FROM jobs WHERE state = 'running')"
                                      " ORDER BY rowid DESC LIMIT 1",
                                      db_text(device_id), db_int(clock_epoch_ms())));
}
