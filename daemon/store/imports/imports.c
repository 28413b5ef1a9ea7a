/* Writing an import, and reading the record of it. */
#include "store/imports/imports.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "store/db.h"
#include "store/results/points.h"
#include "store/results/series.h"

enum { POINTS_AT_ONCE = 2000 };

#define SELECT_IMPORTS                                                                             \
    "SELECT id, format, name, requested_by, time_ms, (SELECT json_group_array(id) FROM runs"       \
    " WHERE import = imports.id AND visible) AS runs_json, results, warnings_json FROM imports"

static void check_same(store_tx *tx, const char *field, const char *kept, const char *wanted)
{
    if (kept && wanted && !text_equal(kept, wanted))
        store_fail(tx, ERROR_INVALID, "the run with this run_uuid has the %s \"%s\", not \"%s\"",
                   field, kept, wanted);
}

store_import_run store_import_find_run(store_tx *tx, const store_new_run *wanted)
{
    sqlite3_stmt *query = db_query(tx,
                                   "SELECT id, visible, branch = default_branch, project, branch,"
                                   " purpose, commit_id, base_commit_id"
                                   " FROM runs JOIN projects ON name = project WHERE uuid = ?",
                                   db_text(wanted->uuid));
    if (!db_next(tx, query))
        return (store_import_run){0};
    const store_import_run run = {sqlite3_column_int64(query, 0), sqlite3_column_int(query, 1),
                                  sqlite3_column_int(query, 2)};
    check_same(tx, "project", db_column_text(query, 3), wanted->project);
    check_same(tx, "branch", db_column_text(query, 4), wanted->branch);
    check_same(tx, "purpose", db_column_text(query, 5), run_purpose_names[wanted->purpose]);
    check_same(tx, "commit", db_column_text(query, 6), wanted->commit);
    check_same(tx, "base commit", db_column_text(query, 7), wanted->base_commit);
    db_done(query);
    if (!run.visible)
        db_exec(tx,
                "UPDATE runs SET commit_id = coalesce(commit_id, ?1),"
                " base_commit_id = coalesce(base_commit_id, ?2),"
                " commit_time_ms = coalesce(commit_time_ms, ?3),"
                " history_time_ms = coalesce(commit_time_ms, ?3, time_ms) WHERE id = ?4",
                db_text(wanted->commit), db_text(wanted->base_commit),
                db_int_or_null(wanted->commit_time_ms), db_int(run.id));
    return run;
}

bool store_import_has_result(store_tx *tx, const char *uuid, int64_t series, const cJSON *result)
{
    /* The range of ids keeps the search from walking the series' whole history. */
    return db_first_int(
        tx, db_query(
                tx,
                "SELECT 1 FROM runs INDEXED BY sqlite_autoindex_runs_1"
                " CROSS JOIN results r INDEXED BY results_by_series"
                " WHERE uuid BETWEEN ?1 AND ?1 || '" CONTINUED_RUN_MARK "~' AND visible"
                " AND r.series = ?2 AND r.id >= (SELECT min(id) FROM results WHERE run = runs.id)"
                " AND r.id <= (SELECT max(id) FROM results WHERE run = runs.id) AND r.run = runs.id"
                " AND side IS ?3 AND attempt IS ?4 AND status = ?5 AND value IS ?6",
                db_text(uuid), db_int(series), db_text(json_string(result, "side")),
                db_int_or_null(json_integer(result, "attempt", 0)),
                db_text(json_string(result, "status")),
                db_real(json_number(result, "median_ns", json_number(result, "value", NAN)))));
}

int64_t store_import_series(store_tx *tx, const cJSON *identity, const cJSON *result)
{
    const char *project = json_string(result, "project");
    db_exec(tx, "INSERT OR IGNORE INTO projects (name) VALUES (?)", db_text(project));
    const int64_t series = store_series_for(tx, project, identity, result);
    db_exec(tx, "INSERT OR IGNORE INTO pending_series VALUES (?, 0)", db_int(series));
    return series;
}

#define NEW_SERIES "NOT visible AND id IN (SELECT series FROM pending_series)"
#define SERIES_NAME                                                                                \
    "substr(operator, 1, 80) || ' ' || substr(impl || ' ' || params_json, 1, 160)"                 \
    " || rtrim(' ' || substr(metric || ' ' || device, 1, 80))"

/* search_text is a series' whole name in lower case. It has no index, so the project's series are
 * read once, and only where the import has made new ones. */
int64_t store_import_case_twins(store_tx *tx, char **new_name, char **old_name)
{
    sqlite3_stmt *query = db_query(
        tx, "SELECT count(*) OVER (), max(iif(visible, NULL, name)), max(iif(visible, name, NULL))"
            " FROM (SELECT visible, search_text, params_json, " SERIES_NAME " AS name FROM series"
            "  WHERE project IN (SELECT project FROM series WHERE " NEW_SERIES ")"
            "  AND search_text IN (SELECT search_text FROM series WHERE " NEW_SERIES ")"
            "  AND (visible OR id IN (SELECT series FROM pending_series)))"
            " GROUP BY search_text, replace(lower(params_json), '\"', '')"
            " HAVING min(visible) < max(visible) LIMIT 1");
    if (!db_next(tx, query))
        return 0;
    const int64_t count = sqlite3_column_int64(query, 0);
    *new_name = text_dup(db_column_text(query, 1));
    *old_name = text_dup(db_column_text(query, 2));
    db_done(query);
    return count;
}

void store_import_count(store_tx *tx, int64_t after_result)
{
    db_exec(
        tx,
        "UPDATE runs SET measured = measured + m, skipped = skipped + s, errors = errors + e,"
        " failed_verdicts = failed_verdicts + f FROM (SELECT run, sum(status = 'measured') AS m,"
        "  sum(status = 'skipped') AS s, sum(status = 'error') AS e,"
        "  sum(verdict_has_failed(verdict)) AS f"
        "  FROM results NOT INDEXED WHERE id > ? GROUP BY run) WHERE runs.id = run",
        db_int(after_result));
}

/* Series by series, which is the order of the table: in the file's order every transaction would
 * rewrite a page of every series. */
bool store_import_make_points(store_tx *tx, store_import_cursor *cursor)
{
    if (!cursor->after_result)
        cursor->series =
            db_first_int(tx, db_query(tx, "SELECT min(series) FROM pending_series WHERE series > ?",
                                      db_int(cursor->series)));
    if (!cursor->series)
        return false;
    const int64_t after = cursor->after_result ? cursor->after_result : cursor->first_result;
    cursor->after_result = db_first_int(
        tx,
        db_query(tx,
                 "SELECT id FROM results WHERE series = ? AND id > ? ORDER BY id LIMIT 1 OFFSET ?",
                 db_int(cursor->series), db_int(after), db_int(POINTS_AT_ONCE)));
    for (int on_default = 0; on_default <= 1; on_default++) {
        const int64_t added = db_exec(
            tx,
            "INSERT INTO points (series, branch, history_time_ms, commit_depth, run_time_ms,"
            " result, run, status, reason, verdict, value, ci_low, ci_high, tolerance_used, timer)"
            " SELECT series, branch, history_time_ms, commit_depth, time_ms, r.id, run, status,"
            " reason, verdict, value, ci_low, ci_high,"
            " iif(json_type(detail_json, '$.accuracy.tolerance_used') IN ('real', 'integer'),"
            "     json_extract(detail_json, '$.accuracy.tolerance_used'), NULL), " RESULT_TIMER
            " FROM results r INDEXED BY results_by_series CROSS JOIN runs ON runs.id = run"
            " WHERE series = ?1 AND r.id > ?2 AND r.id <= ?3 AND NOT runs.visible"
            " AND reason IS NOT 'cancelled'"
            " AND purpose = 'history' AND ?4 = (branch = (SELECT default_branch FROM series s"
            "  JOIN projects ON name = s.project WHERE s.id = ?1))",
            db_int(cursor->series), db_int(after),
            db_int(cursor->after_result ? cursor->after_result : INT64_MAX), db_int(on_default));
        if (on_default)
            db_exec(tx,
                    "UPDATE pending_series SET added_points = added_points + ? WHERE series = ?",
                    db_int(added), db_int(cursor->series));
    }
    return store_ok(tx);
}

int64_t store_import_show(store_tx *tx, const store_new_import *import)
{
    char *warnings = json_print(import->warnings);
    db_exec(tx,
            "INSERT INTO imports (digest, format, name, requested_by, time_ms, results,"
            " warnings_json) VALUES (?, ?, ?, ?, ?, ?, ?)",
            db_text(import->digest), db_text(import->format), db_text(import->name),
            db_text(import->requested_by), db_int(clock_epoch_ms()), db_int(import->results),
            db_text(warnings));
    free(warnings);
    const int64_t id = db_inserted_id(tx);
    db_exec(tx, "UPDATE runs SET visible = 1, import = ? WHERE NOT visible", db_int(id));
    db_exec(tx, "UPDATE series SET visible = 1 WHERE NOT visible"
                " AND id IN (SELECT series FROM pending_series)"
                " AND EXISTS (SELECT 1 FROM results WHERE series = series.id)");
    return id;
}

void store_import_use_cache(store_tx *tx, bool large)
{
    db_script(tx, large ? "PRAGMA cache_size = -32768" : "PRAGMA cache_size = -2000");
}

int64_t store_import_by_digest(store_tx *tx, const char *digest)
{
    return db_first_int(tx,
                        db_query(tx, "SELECT id FROM imports WHERE digest = ?", db_text(digest)));
}

cJSON *store_import_get(store_tx *tx, int64_t id)
{
    cJSON *import = db_first_json(tx, db_query(tx, SELECT_IMPORTS " WHERE id = ?", db_int(id)));
    if (!import)
        store_fail(tx, ERROR_NOT_FOUND, "there is no import %" PRId64, id);
    return import;
}

cJSON *store_import_list(store_tx *tx, store_page *page)
{
    db_filter query = {0};
    db_filter_sql(&query, SELECT_IMPORTS);
    db_filter_add(&query, " WHERE id < ?", db_int_or_null(page->after));
    db_filter_sql(&query, " ORDER BY id DESC");
    return db_filter_page(tx, &query, page);
}

static void add_unless_empty(cJSON *result, const char *key, cJSON *object)
{
    if (object && object->child)
        json_set(result, key, object);
    else
        cJSON_Delete(object);
}

void store_export_complete(store_tx *tx, cJSON *results)
{
    cJSON *result;
    cJSON_ArrayForEach (result, results) {
        add_unless_empty(
            result, "run_details",
            db_first_json(tx, db_query(tx,
                                       "SELECT suite, filter, subject, author,"
                                       " base_commit_id AS base, nullif(commit_depth, 0) AS"
                                       " commit_depth, iif(state = 'done', NULL, state) AS state,"
                                       " message FROM runs WHERE id = ?",
                                       db_int(json_integer(result, "run", 0)))));
        /* After a rename or an added param, a series is known by other names than it shows. */
        cJSON *series = db_first_json(
            tx,
            db_query(tx,
                     "SELECT identity_json FROM series WHERE id = ?"
                     " AND (json_extract(identity_json, '$.operator') <> operator"
                     "  OR coalesce(json_extract(identity_json, '$.impl'), '') <> impl"
                     "  OR length(json_extract(identity_json, '$.params')) <> length(params_json))",
                     db_int(json_integer(result, "series", 0))));
        add_unless_empty(result, "identity", json_copy(json_get(series, "identity")));
        cJSON_Delete(series);
    }
}

void store_import_end_run(store_tx *tx, int64_t id, const char *state, const char *message)
{
    db_exec(tx,
            "UPDATE runs SET state = iif(?1 IN ('done', 'failed'), ?1, 'cancelled'),"
            " message = coalesce(?2, iif(?1 IN ('queued', 'running'),"
            "  'it was exported before it had ended', NULL)) WHERE id = ?3",
            db_text(state), db_text(message), db_int(id));
}
