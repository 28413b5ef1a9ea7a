#include "store/runs/future_runs.h"

#include "base/clock.h"
#include "store/db.h"
#include "store/results/series.h"
#include "store/runs/run_log.h"
#include "util/iso_time.h"

enum { DAY_MS = 86400000, MIN_GAP_DAYS = 30 };

/* In these queries ?1 is the run, ?2 the latest plausible time and ?3 the run's new time. */
#define CORRECTED(column) "iif(" column " > ?2, ?3, " column ")"

/* If the clock is behind, runs also seem to be in the future, but their dates are right. In that
 * case the service's own runs continue into the near future, whereas a clock that was once ahead
 * leaves a gap. */
static bool clock_may_be_behind(store_tx *tx, int64_t installed_ms, int64_t limit_ms)
{
    return limit_ms < installed_ms ||
           db_first_int(tx, db_query(tx,
                                     "SELECT 1 FROM runs WHERE import IS NULL AND visible"
                                     " AND time_ms > ? AND time_ms < ? LIMIT 1",
                                     db_int(limit_ms),
                                     db_int(limit_ms + (int64_t)MIN_GAP_DAYS * DAY_MS)));
}

/* Its import's time; else just before the service's next run; else now. */
static int64_t latest_possible_ms(store_tx *tx, int64_t run, int64_t limit_ms)
{
    return db_first_int(
        tx, db_query(tx,
                     "SELECT coalesce((SELECT i.time_ms FROM runs JOIN imports i ON i.id = import"
                     "  WHERE runs.id = ?1 AND i.time_ms <= ?2),"
                     " (SELECT time_ms - 1 FROM runs WHERE id > ?1 AND import IS NULL"
                     "  AND time_ms <= ?2 ORDER BY id LIMIT 1), ?3)",
                     db_int(run), db_int(limit_ms), db_int(clock_epoch_ms())));
}

static void redate(store_tx *tx, int64_t run, int64_t former_ms, int64_t limit_ms)
{
    const db_value id = db_int(run), limit = db_int(limit_ms);
    const db_value time = db_int(latest_possible_ms(tx, run, limit_ms));
    sqlite3_stmt *series = db_query(
        tx,
        "UPDATE points SET history_time_ms = " CORRECTED(
            "history_time_ms") ","
                               " run_time_ms = " CORRECTED(
                                   "run_time_ms") " WHERE (series, branch, history_time_ms, "
                                                  "commit_depth, run_time_ms, result) IN"
                                                  " (SELECT series, branch, history_time_ms, "
                                                  "commit_depth, time_ms, results.id"
                                                  "  FROM runs CROSS JOIN results ON run = runs.id "
                                                  "WHERE runs.id = ?1) RETURNING series",
        id, limit, time);
    cJSON *moved = db_all_json(tx, series);
    db_exec(
        tx,
        "UPDATE runs SET time_ms = " CORRECTED(
            "time_ms") ","
                       " history_time_ms = " CORRECTED(
                           "history_time_ms") ","
                                              " commit_time_ms = " CORRECTED(
                                                  "commit_time_ms") ","
                                                                    " started_time_ms = " CORRECTED(
                                                                        "started_time_ms") ","
                                                                                           " finish"
                                                                                           "ed_"
                                                                                           "time_"
                                                                                           "ms "
                                                                                           "="
                                                                                           " " CORRECTED(
                                                                                               "fin"
                                                                                               "ish"
                                                                                               "ed_"
                                                                                               "tim"
                                                                                               "e_"
                                                                                               "ms") " WHERE id = ?1",
        id, limit, time);
    const cJSON *row;
    cJSON_ArrayForEach (row, moved) {
        /* The point has left one place in its trend, and joined another. */
        store_series_refresh(tx, json_integer(row, "series", 0), -1);
        store_series_refresh(tx, json_integer(row, "series", 0), 1);
    }
    cJSON_Delete(moved);
    store_log_line(tx, run, "it was dated %s, over a day ahead, and is now dated %s",
                   iso_time_format(former_ms).text, iso_time_format(time.integer).text);
}

int64_t store_redate_future_runs(store_tx *tx, int64_t installed_ms)
{
    const int64_t limit_ms = iso_time_max_plausible_ms();
    /* A run that is ahead of its own import is wrong whatever the clock says now. */
    sqlite3_stmt *query = db_query(
        tx,
        "WITH ahead AS MATERIALIZED (SELECT id, import,"
        "  max(time_ms, history_time_ms, coalesce(commit_time_ms, 0)) AS latest_ms"
        "  FROM runs WHERE visible AND latest_ms > ?1" RUN_ONCE ")"
        " SELECT id, latest_ms FROM ahead WHERE NOT ?2"
        "  OR latest_ms > (SELECT time_ms + ?3 FROM imports WHERE id = import) ORDER BY id",
        db_int(limit_ms), db_int(clock_may_be_behind(tx, installed_ms, limit_ms)), db_int(DAY_MS));
    int64_t count = 0;
    for (; db_next(tx, query); count++)
        redate(tx, sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1), limit_ms);
    return count;
}
