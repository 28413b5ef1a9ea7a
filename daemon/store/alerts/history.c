#include "store/alerts/history.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "model/result.h"
#include "store/db.h"
#include "store/results/points.h"
#include "util/strmap.h"

#define PLACE(run)                                                                                 \
    run ".history_time_ms, " run ".commit_depth, " run ".time_ms, " run ".id, " run ".commit_id"
enum { PLACE_COLUMNS = 5 };

/* A series waits for the end of its job, so that a night's changes are analysed and reported
 * together. */
#define READY_SERIES                                                                               \
    " FROM changed_series c CROSS JOIN series s ON s.id = c.series"                                \
    " LEFT JOIN results r ON r.id = s.latest_result"                                               \
    " LEFT JOIN analysed_series a ON a.series = s.id WHERE NOT EXISTS"                             \
    " (SELECT 1 FROM jobs WHERE id = r.job AND state IN ('queued', 'running'))"

const char *const alert_kind_names[] = {"regression", "improvement", "broken", "missing",
                                        "accuracy"};
static const char *const end_names[] = {NULL, "returned", "retired", "withdrawn"};

int history_place_order(const history_place *a, const history_place *b)
{
    const int64_t keys[][2] = {{a->time_ms, b->time_ms},
                               {a->depth, b->depth},
                               {a->run_time_ms, b->run_time_ms},
                               {a->run, b->run}};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    }
    return 0;
}

static history_place place_at(sqlite3_stmt *row, int column)
{
    return (history_place){sqlite3_column_int64(row, column), sqlite3_column_int64(row, column + 1),
                           sqlite3_column_int64(row, column + 2),
                           sqlite3_column_int64(row, column + 3),
                           strmap_hash(db_column_text(row, column + 4))};
}

static double real_at(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL ? NAN
                                                           : sqlite3_column_double(row, column);
}

static point_kind kind_of(result_outcome outcome)
{
    if (outcome_is_cut_short(outcome))
        return POINT_BUSY;
    const outcome_kind kind = outcome_kind_of(outcome);
    return kind == OUTCOME_GOOD ? POINT_GOOD : kind == OUTCOME_BAD ? POINT_BAD : POINT_MISSING;
}

static void read_points(store_tx *tx, series_history *history, size_t most)
{
    enum {
        RESULT = PLACE_COLUMNS,
        VALUE,
        TOLERANCE_USED,
        JOB_FAILED,
        STATUS,
        REASON,
        VERDICT,
        TIMER,
        BACKFILLED
    };
    history->points = alloc_zeroed(most + 1, sizeof *history->points);
    /* clang-format off */
    sqlite3_stmt *query = db_query(
        tx,
        "SELECT " PLACE("runs") ", p.result, iif(" POINT_IS_THROTTLED ", NULL, p.value),"
        " p.tolerance_used, iif(p.status = 'error', (SELECT j.state = 'failed' FROM results r"
        "  JOIN jobs j ON j.id = r.job WHERE r.id = p.result), 0), p.status, p.reason, p.verdict,"
        " p.timer, runs.source = 'backfill'"
        " FROM series s CROSS JOIN projects ON name = s.project"
        " CROSS JOIN points p ON p.series = s.id AND p.branch = default_branch"
        " CROSS JOIN runs ON runs.id = p.run WHERE s.id = ? AND runs.visible"
        " ORDER BY p.history_time_ms DESC, p.commit_depth DESC, p.run_time_ms DESC, p.result DESC"
        " LIMIT ?",
        db_int(history->series), db_int((int64_t)most));
    /* clang-format on */
    while (db_next(tx, query)) {
        const point_kind kind =
            kind_of(outcome_parse(db_column_text(query, STATUS), db_column_text(query, REASON),
                                  db_column_text(query, VERDICT)));
        history->points[history->count++] =
            (history_point){place_at(query, 0),
                            sqlite3_column_int64(query, RESULT),
                            kind,
                            kind == POINT_GOOD ? real_at(query, VALUE) : NAN,
                            kind == POINT_GOOD ? real_at(query, TOLERANCE_USED) : NAN,
                            sqlite3_column_int(query, JOB_FAILED),
                            strmap_hash(db_column_text(query, TIMER)),
                            sqlite3_column_int(query, BACKFILLED)};
    }
    history->truncated = history->count == most;
    for (size_t i = 0; i < history->count / 2; i++) {
        const history_point later = history->points[i];
        history->points[i] = history->points[history->count - 1 - i];
        history->points[history->count - 1 - i] = later;
    }
}

static void read_settings(store_tx *tx, series_history *history)
{
    size_t at = history->count;
    while (at > 0 && history->points[at - 1].kind != POINT_GOOD)
        at--;
    sqlite3_stmt *query =
        db_query(tx,
                 "SELECT json_extract(detail_json, '$.tick_ns'), json_extract(detail_json, "
                 "'$.min_change') FROM results WHERE id = ?",
                 db_int(at ? history->points[at - 1].result : 0));
    if (db_next(tx, query)) {
        history->tick = sqlite3_column_double(query, 0);
        history->min_change = sqlite3_column_double(query, 1);
    }
    db_done(query);
}

static void read_absence(store_tx *tx, series_history *history)
{
    sqlite3_stmt *query = db_query(
        tx,
        "SELECT " PLACE("runs") ", retired FROM absences"
                                " JOIN runs ON runs.id = run WHERE series = ? AND last_result = ?",
        db_int(history->series), db_int(history->latest_result));
    if (!db_next(tx, query))
        return;
    history->retired = sqlite3_column_int(query, PLACE_COLUMNS);
    if (!history->retired)
        history->points[history->count++] =
            (history_point){place_at(query, 0), 0, POINT_MISSING, NAN, NAN, false, 0, false};
    db_done(query);
}

series_history store_history_next(store_tx *tx, int64_t after, size_t most)
{
    sqlite3_stmt *query =
        db_query(tx,
                 "SELECT s.id, c.revision, s.better = 'higher', r.job IS NULL,"
                 " s.points, s.latest_result, a.points, a.latest_result, " SERIES_IS_PLANTED
                 ", s.project" READY_SERIES " AND c.series > ? ORDER BY c.series LIMIT 1",
                 db_int(after));
    if (!db_next(tx, query))
        return (series_history){0};
    series_history history = {.series = sqlite3_column_int64(query, 0),
                              .revision = sqlite3_column_int64(query, 1),
                              .higher_is_better = sqlite3_column_int(query, 2),
                              .imported = sqlite3_column_int(query, 3),
                              .total_points = sqlite3_column_int64(query, 4),
                              .latest_result = sqlite3_column_int64(query, 5),
                              .analysed_points = sqlite3_column_int64(query, 6),
                              .analysed_result = sqlite3_column_int64(query, 7),
                              .planted = sqlite3_column_int(query, 8),
                              .project = text_dup(db_column_text(query, 9))};
    db_done(query);
    read_points(tx, &history, most);
    read_settings(tx, &history);
    read_absence(tx, &history);
    return history;
}

void store_history_analysed(store_tx *tx, const series_history *history)
{
    const db_value series = db_int(history->series);
    db_exec(tx, "REPLACE INTO analysed_series SELECT id, ?, ? FROM series WHERE id = ?",
            db_int(history->total_points), db_int(history->latest_result), series);
    db_exec(tx, "INSERT OR IGNORE INTO changed_projects SELECT project FROM series WHERE id = ?",
            series);
    db_exec(tx, "DELETE FROM changed_series WHERE series = ? AND revision = ?", series,
            db_int(history->revision));
}

int64_t store_series_count(store_tx *tx, const char *project)
{
    return db_first_int(
        tx, db_query(tx, "SELECT count(*) FROM series WHERE project = ?", db_text(project)));
}

int64_t store_analysis_pending(store_tx *tx)
{
    return db_first_int(tx, db_query(tx, "SELECT max((SELECT count(*)" READY_SERIES "),"
                                         " (SELECT count(*) FROM changed_projects))"));
}

series_change *change_list_add(change_list *list, series_change change)
{
    list->items = alloc_grow(list->items, list->count, &list->capacity, sizeof change);
    list->items[list->count] = change;
    return &list->items[list->count++];
}

static int position_in(const char *const *names, int count, const char *name)
{
    while (--count > 0 && !text_equal(names[count], name))
        continue;
    return count;
}

/* A change outlives a deleted run until its series is analysed again. */
#define KEPT_PLACE(run, column)                                                                    \
    " coalesce(" run ".history_time_ms, c.latest_time_ms), " run ".commit_depth, " run             \
    ".time_ms, c." column ", " run ".commit_id"
#define EARLIER_PLACES KEPT_PLACE("e", "earliest_run") "," KEPT_PLACE("g", "last_good_run")
#define LATER_PLACES KEPT_PLACE("f", "run") "," KEPT_PLACE("l", "latest_run")
#define SELECT_CHANGES                                                                             \
    "SELECT c.id, c.series, c.alert, c.kind, c.last_good_result, c.result, c.level_before,"        \
    " c.level_after, c.drift, c.sure, c.recovery, c.news, c.dirty, c.ended," EARLIER_PLACES        \
    "," LATER_PLACES " FROM changes c"                                                             \
    " LEFT JOIN runs e ON e.id = c.earliest_run LEFT JOIN runs g ON g.id = c.last_good_run"        \
    " LEFT JOIN runs f ON f.id = c.run LEFT JOIN runs l ON l.id = c.latest_run"
enum { FIRST_PLACE = 14 };

static change_list read_changes(store_tx *tx, sqlite3_stmt *row)
{
    change_list list = {0};
    while (db_next(tx, row)) {
        const series_change change = {
            .id = sqlite3_column_int64(row, 0),
            .series = sqlite3_column_int64(row, 1),
            .alert = sqlite3_column_int64(row, 2),
            .kind =
                position_in(alert_kind_names, COUNT_OF(alert_kind_names), db_column_text(row, 3)),
            .last_good_result = sqlite3_column_int64(row, 4),
            .result = sqlite3_column_int64(row, 5),
            .before = real_at(row, 6),
            .after = real_at(row, 7),
            .drift = sqlite3_column_int(row, 8),
            .sure = sqlite3_column_int(row, 9),
            .recovery = sqlite3_column_int(row, 10),
            .news = sqlite3_column_int(row, 11),
            .dirty = sqlite3_column_int(row, 12),
            .ended = position_in(end_names, COUNT_OF(end_names), db_column_text(row, 13)),
            .earliest = place_at(row, FIRST_PLACE),
            .last_good = place_at(row, FIRST_PLACE + PLACE_COLUMNS),
            .first = place_at(row, FIRST_PLACE + 2 * PLACE_COLUMNS),
            .latest = place_at(row, FIRST_PLACE + 3 * PLACE_COLUMNS),
        };
        change_list_add(&list, change);
    }
    return list;
}

change_list store_changes_of_series(store_tx *tx, int64_t series, int64_t from_ms)
{
    return read_changes(tx, db_query(tx,
                                     SELECT_CHANGES
                                     " WHERE c.series = ? AND c.latest_time_ms >= ? ORDER BY c.id",
                                     db_int(series), db_int(from_ms)));
}

void store_change_save(store_tx *tx, const series_change *change)
{
    if (change->ended == ENDED_WITHDRAWN && !change->alert) {
        db_exec(tx, "DELETE FROM changes WHERE id = ?", db_int(change->id));
        return;
    }
    db_exec(tx,
            "REPLACE INTO changes (id, series, project, kind, alert, earliest_run, last_good_run,"
            " run, latest_run, latest_time_ms, last_good_result, result, level_before, level_after,"
            " drift, sure, recovery, news, ended, dirty)"
            " SELECT ?, id, project, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?"
            " FROM series WHERE id = ?",
            db_int_or_null(change->id), db_text(alert_kind_names[change->kind]),
            db_int_or_null(change->alert), db_int(change->earliest.run),
            db_int(change->last_good.run), db_int(change->first.run), db_int(change->latest.run),
            db_int(change->latest.time_ms), db_int(change->last_good_result),
            db_int_or_null(change->result), db_real(change->before), db_real(change->after),
            db_int(change->drift), db_int(change->sure), db_int(change->recovery),
            db_int(change->news), db_text(end_names[change->ended]), db_int(change->dirty),
            db_int(change->series));
}

char *store_changed_project(store_tx *tx)
{
    return db_first_text(tx, db_query(tx, "SELECT project FROM changed_projects LIMIT 1"));
}

change_list store_changes_to_group(store_tx *tx, const char *project)
{
    /* The day's margin takes in the same night's runs on other devices. */
    return read_changes(
        tx,
        db_query(tx,
                 "WITH near AS (SELECT id, alert FROM changes WHERE project = ?1"
                 "  AND latest_time_ms >= (SELECT min(coalesce(history_time_ms, latest_time_ms))"
                 "   - 86400000 FROM changes INDEXED BY changes_dirty"
                 "   LEFT JOIN runs ON runs.id = earliest_run"
                 "   WHERE changes.project = ?1 AND dirty)) " SELECT_CHANGES
                 " WHERE c.id IN (SELECT id FROM near UNION SELECT id FROM changes"
                 "  WHERE alert IN (SELECT alert FROM near)) ORDER BY c.id",
                 db_text(project)));
}

void store_project_grouped(store_tx *tx, const char *project)
{
    db_exec(tx, "UPDATE changes INDEXED BY changes_dirty SET dirty = 0 WHERE project = ? AND dirty",
            db_text(project));
    db_exec(tx, "DELETE FROM changed_projects WHERE project = ?", db_text(project));
}
