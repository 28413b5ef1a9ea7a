/* Hiding runs, sweeping hidden ones away, and bringing summaries up to date afterwards. */
#include <inttypes.h>

#include "store/db.h"
#include "store/imports/imports.h"
#include "store/results/series.h"

#define SOME_RESULTS "(SELECT id FROM results WHERE run = ?1 ORDER BY id LIMIT 1000)"

void store_import_hide(store_tx *tx, int64_t id)
{
    db_exec(tx, "UPDATE runs SET visible = 0 WHERE import = ?", db_int(id));
    if (!db_exec(tx, "DELETE FROM imports WHERE id = ?", db_int(id)))
        store_fail(tx, ERROR_NOT_FOUND, "there is no import %" PRId64, id);
}

void store_run_hide(store_tx *tx, int64_t id)
{
    if (!store_run_has_ended(tx, id))
        store_fail(tx, ERROR_CONFLICT, "run %" PRId64 " has not ended; cancel it first", id);
    db_exec(tx,
            "UPDATE imports SET digest = NULL, results = results - (measured + skipped + errors)"
            " FROM runs WHERE runs.id = ? AND imports.id = runs.import",
            db_int(id));
    db_exec(tx, "UPDATE runs SET visible = 0 WHERE id = ?", db_int(id));
}

bool store_import_sweep(store_tx *tx)
{
    const int64_t run =
        db_first_int(tx, db_query(tx, "SELECT id FROM runs WHERE NOT visible LIMIT 1"));
    if (!run)
        return false;
    db_exec(tx,
            "INSERT OR REPLACE INTO pending_series SELECT series, NULL FROM results"
            " WHERE id IN " SOME_RESULTS,
            db_int(run));
    db_exec(tx,
            "DELETE FROM points WHERE (series, branch, history_time_ms, commit_depth, run_time_ms,"
            " result) IN (SELECT series, branch, history_time_ms, commit_depth, time_ms, r.id"
            " FROM results r JOIN runs ON runs.id = run WHERE r.id IN " SOME_RESULTS ")",
            db_int(run));
    if (!db_exec(tx, "DELETE FROM results WHERE id IN " SOME_RESULTS, db_int(run)))
        db_exec(tx, "DELETE FROM runs WHERE id = ?", db_int(run));
    return store_ok(tx);
}

static int64_t points_not_yet_counted(store_tx *tx, int64_t series)
{
    return db_first_int(tx,
                        db_query(tx,
                                 "SELECT (SELECT count(*) FROM points p WHERE p.series = s.id"
                                 "  AND p.branch = default_branch) - s.points"
                                 " FROM series s JOIN projects ON name = project WHERE s.id = ?",
                                 db_int(series)));
}

bool store_import_settle(store_tx *tx)
{
    sqlite3_stmt *next = db_query(tx, "SELECT series, added_points, EXISTS (SELECT 1 FROM results r"
                                      " WHERE r.series = p.series) FROM pending_series p LIMIT 1");
    if (!db_next(tx, next))
        return false;
    const int64_t series = sqlite3_column_int64(next, 0), added = sqlite3_column_int64(next, 1);
    const bool recount = sqlite3_column_type(next, 1) == SQLITE_NULL;
    const bool has_results = sqlite3_column_int(next, 2);
    db_done(next);
    db_exec(tx, "DELETE FROM pending_series WHERE series = ?", db_int(series));
    /* An empty series goes, or its unit and direction would refuse the corrected file. */
    if (has_results)
        store_series_refresh(tx, series, recount ? points_not_yet_counted(tx, series) : added);
    else
        db_exec(tx, "DELETE FROM series WHERE id = ?", db_int(series));
    return store_ok(tx);
}
