#include "store/runs/retention.h"

#include "store/db.h"
#include "store/runs/run_log.h"

#define OLDEST_RUN_WITHOUT(mark)                                                                   \
    "SELECT id FROM runs WHERE NOT " mark " AND coalesce(finished_time_ms, time_ms) < ?"           \
    " AND visible AND state NOT IN ('queued', 'running')"                                          \
    " ORDER BY coalesce(finished_time_ms, time_ms) LIMIT 1"

enum { RESULTS_AT_ONCE = 1000 };

bool store_expire_log(store_tx *tx, store_expiry *expiry)
{
    const int64_t run = db_first_int(
        tx, db_query(tx, OLDEST_RUN_WITHOUT("log_removed"), db_int(expiry->ended_before_ms)));
    if (!run)
        return false;
    db_exec(tx, "UPDATE runs SET log_removed = 1, log_bytes = 0 WHERE id = ?", db_int(run));
    if (db_exec(tx, "DELETE FROM run_log WHERE run = ?", db_int(run)))
        store_log_line(tx, run, "this log was removed, being older than keep_logs");
    return store_ok(tx);
}

bool store_expire_distributions(store_tx *tx, store_expiry *expiry)
{
    if (!expiry->after_result)
        expiry->run = db_first_int(tx, db_query(tx, OLDEST_RUN_WITHOUT("distributions_removed"),
                                                db_int(expiry->ended_before_ms)));
    if (!expiry->run)
        return false;
    const db_value run = db_int(expiry->run), after = db_int(expiry->after_result);
    expiry->after_result =
        db_first_int(tx, db_query(tx,
                                  "SELECT max(id) FROM (SELECT id FROM results"
                                  " WHERE run = ? AND id > ? ORDER BY id LIMIT ?)",
                                  run, after, db_int(RESULTS_AT_ONCE)));
    if (expiry->after_result)
        db_exec(tx,
                "UPDATE results SET detail_json = json_remove(detail_json, '$.quantiles_ns')"
                " WHERE run = ? AND id > ? AND id <= ? AND side IS NULL"
                " AND json_type(detail_json, '$.quantiles_ns') IS NOT NULL",
                run, after, db_int(expiry->after_result));
    else
        db_exec(tx, "UPDATE runs SET distributions_removed = 1 WHERE id = ?", run);
    return store_ok(tx);
}

bool store_expire_code(store_tx *tx, store_expiry *expiry)
{
    return db_exec(tx,
                   "DELETE FROM machine_code WHERE hash ="
                   " (SELECT hash FROM machine_code WHERE used_time_ms < ? LIMIT 1)",
                   db_int(expiry->ended_before_ms)) > 0;
}
