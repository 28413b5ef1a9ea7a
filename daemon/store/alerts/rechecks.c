#include "store/alerts/rechecks.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "store/alerts/subjects.h"
#include "store/db.h"
#include "store/results/points.h"

#define JOB_RESULTS                                                                                \
    " FROM jobs j CROSS JOIN runs own ON own.id = j.run"                                           \
    " CROSS JOIN cases k ON k.job = j.id CROSS JOIN results r ON r.id = k.result"
#define POINTS_OF_RESULT " FROM points p WHERE p.series = r.series AND p.branch = own.branch"
#define POINT_PLACE "(p.history_time_ms, p.commit_depth, p.run_time_ms)"
#define OWN_PLACE "(own.history_time_ms, own.commit_depth, own.time_ms)"
#define WAS_USABLE                                                                                 \
    " AND p.result < r.id AND p.run <> own.id AND is_good(p.status, p.reason, p.verdict)"          \
    " AND NOT " POINT_IS_THROTTLED " AND (SELECT visible FROM runs WHERE id = p.run)"
#define EARLIER_POINTS                                                                             \
    POINTS_OF_RESULT " AND " POINT_PLACE " <= " OWN_PLACE WAS_USABLE                               \
                     " ORDER BY p.history_time_ms DESC, p.commit_depth DESC, p.run_time_ms DESC,"  \
                     " p.result DESC"
#define LATER_POINTS POINTS_OF_RESULT " AND " POINT_PLACE " > " OWN_PLACE WAS_USABLE

recheck *store_recheck_due(store_tx *tx, const char *project)
{
    sqlite3_stmt *row =
        db_query(tx,
                 "SELECT c.job, j.run, own.commit_id, j.device_kind, c.last_good_run,"
                 " (SELECT c.run FROM runs WHERE id = c.last_good_run), awaited.state,"
                 " own.suite, j.device, j.device_id, c.search_json"
                 " FROM rechecks c CROSS JOIN jobs j ON j.id = c.job"
                 " CROSS JOIN runs own ON own.id = j.run"
                 " LEFT JOIN runs awaited ON awaited.id = c.run WHERE own.project = ?"
                 " AND coalesce(awaited.state, '') NOT IN ('queued', 'running')"
                 " ORDER BY c.job LIMIT 1",
                 db_text(project));
    if (!db_next(tx, row))
        return NULL;
    cJSON *search = json_parse(db_column_text(row, 10));
    recheck *check = alloc_zeroed(1, sizeof *check);
    *check = (recheck){.job = sqlite3_column_int64(row, 0),
                       .history_run = sqlite3_column_int64(row, 1),
                       .commit = text_dup(db_column_text(row, 2)),
                       .device_kind = text_dup(db_column_text(row, 3)),
                       .last_good_run = sqlite3_column_int64(row, 4),
                       .run = sqlite3_column_int64(row, 5),
                       .run_state = run_state_parse(db_column_text(row, 6)),
                       .cases.suite = text_dup(db_column_text(row, 7)),
                       .cases.device = text_dup(db_column_text(row, 8)),
                       .cases.device_id = text_dup(db_column_text(row, 9)),
                       .good = text_dup(json_string(search, "good")),
                       .repeats = (int)json_integer(search, "runs", 0)};
    subjects_from_json(&check->cases, search);
    cJSON_Delete(search);
    db_done(row);
    return check;
}

recheck_base store_recheck_next_base(store_tx *tx, const recheck *check)
{
    sqlite3_stmt *row = db_query(
        tx,
        "WITH previous AS MATERIALIZED (SELECT r.series,"
        "  (SELECT p.run" EARLIER_POINTS " LIMIT 1) AS run" JOB_RESULTS
        "  CROSS JOIN series s ON s.id = r.series WHERE j.id = ?1"
        "  AND NOT " SERIES_IS_PLANTED " AND NOT EXISTS (SELECT 1" LATER_POINTS ")" RUN_ONCE ")"
        " SELECT run, series FROM previous"
        " WHERE run = (SELECT max(run) FROM previous WHERE run < coalesce(?2, run + 1))",
        db_int(check->job), db_int_or_null(check->last_good_run));
    recheck_base base = {0};
    size_t capacity = 0;
    while (db_next(tx, row)) {
        base.run = sqlite3_column_int64(row, 0);
        base.series = alloc_grow(base.series, base.series_count, &capacity, sizeof *base.series);
        base.series[base.series_count++] = sqlite3_column_int64(row, 1);
    }
    base.commit =
        db_first_text(tx, db_query(tx, "SELECT commit_id FROM runs WHERE id = ? AND import IS NULL",
                                   db_int(base.run)));
    return base;
}

recheck_case store_recheck_case(store_tx *tx, const recheck *check, int64_t result)
{
    sqlite3_stmt *row = db_query(
        tx,
        "SELECT k.case_json, (SELECT json_group_array(value) FROM (SELECT p.value" EARLIER_POINTS
        " LIMIT ?3)), r.series" JOB_RESULTS " WHERE j.id = ?1 AND k.result = ?2",
        db_int(check->job), db_int(result), db_int(MAX_EARLIER_VALUES));
    if (!db_next(tx, row))
        return (recheck_case){0};
    recheck_case found = {
        .key = subjects_key(db_column_text(row, 0), check->device_kind),
        .earlier_key = subjects_key_in_run(tx, check->last_good_run, sqlite3_column_int64(row, 2))};
    cJSON *value, *values = json_parse(db_column_text(row, 1));
    cJSON_ArrayForEach (value, values)
        found.earlier[found.earlier_count++] = value->valuedouble;
    cJSON_Delete(values);
    db_done(row);
    return found;
}

void store_recheck_save(store_tx *tx, const recheck *check, int64_t run)
{
    if (!check->last_good_run) {
        db_exec(tx, "DELETE FROM rechecks WHERE job = ?", db_int(check->job));
        return;
    }
    cJSON *search = subjects_to_json(&check->cases);
    json_set_string(search, "good", check->good);
    json_set_integer(search, "runs", check->repeats);
    char *text = json_print(search);
    db_exec(tx, "UPDATE rechecks SET last_good_run = ?, run = ?, search_json = ? WHERE job = ?",
            db_int(check->last_good_run), db_int_or_null(run), db_text(run ? text : "{}"),
            db_int(check->job));
    free(text);
    cJSON_Delete(search);
}
