#include "store/results/kept_overview.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/version.h"
#include "store/db.h"

/* Another release may judge by other rules. */
#define STAMP "'" KBENCHD_VERSION " ' || (SELECT epoch FROM overview_epoch) || ' ' || revision"

kept_rows store_kept_rows(store_tx *tx, const char *project)
{
    sqlite3_stmt *query =
        db_query(tx,
                 "SELECT rowid, operator, project, device, metric, nullif(" STAMP ", stamp),"
                 " facts FROM overview_rows WHERE project = coalesce(?, project)"
                 " ORDER BY operator, project, device, metric",
                 db_text(project));
    kept_rows rows = {0};
    size_t capacity = 0;
    while (db_next(tx, query)) {
        const char *outdated = db_column_text(query, 5);
        rows.items = alloc_grow(rows.items, rows.count, &capacity, sizeof *rows.items);
        rows.items[rows.count++] =
            (kept_row){.id = sqlite3_column_int64(query, 0),
                       .operator_name = text_dup(db_column_text(query, 1)),
                       .project = text_dup(db_column_text(query, 2)),
                       .device = text_dup(db_column_text(query, 3)),
                       .metric = text_dup(db_column_text(query, 4)),
                       .outdated = text_dup(outdated),
                       .facts = outdated ? NULL : text_dup(db_column_text(query, 6))};
    }
    return rows;
}

void kept_rows_free(kept_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        kept_row *row = &rows->items[i];
        free(row->operator_name);
        free(row->project);
        free(row->device);
        free(row->metric);
        free(row->outdated);
        free(row->facts);
    }
    free(rows->items);
    *rows = (kept_rows){0};
}

cJSON *store_kept_row_json(store_tx *tx, const kept_row *row)
{
    char *text = db_first_text(
        tx, db_query(tx, "SELECT row_json FROM overview_rows WHERE rowid = ?", db_int(row->id)));
    cJSON *json = json_parse(text);
    free(text);
    return json;
}

void store_keep_row(store_tx *tx, const kept_row *row, const char *json)
{
    db_exec(tx, "UPDATE overview_rows SET stamp = ?, facts = ?, row_json = ? WHERE rowid = ?",
            db_text(row->outdated), db_text(row->facts), db_text(json), db_int(row->id));
}

static int compare_with_row(const void *query, const void *element)
{
    const kept_row *row = element;
    const char *const names[] = {row->operator_name, row->project, row->device, row->metric};
    int order = 0;
    for (int i = 0; i < (int)COUNT_OF(names) && !order; i++)
        order = strcmp(db_column_text((sqlite3_stmt *)query, i), names[i]);
    return order;
}

const kept_row *store_row_of_latest(store_tx *tx, const kept_rows *rows, int64_t series,
                                    int64_t result)
{
    sqlite3_stmt *query =
        db_query(tx,
                 "SELECT operator, project, device, metric FROM series"
                 " WHERE id = ?1 AND latest_result = ?2 AND visible AND NOT EXISTS"
                 " (SELECT 1 FROM absences WHERE series = ?1 AND last_result = ?2 AND retired)",
                 db_int(series), db_int(result));
    const kept_row *row = NULL;
    if (db_next(tx, query))
        row = bsearch(query, rows->items, rows->count, sizeof *row, compare_with_row);
    db_done(query);
    return row;
}

earlier_runs store_earlier_runs_in_row(store_tx *tx, const kept_row *row, int64_t run)
{
    sqlite3_stmt *query = db_query(
        tx,
        "SELECT s.id FROM series s CROSS JOIN results r ON r.id = s.latest_result"
        " WHERE operator = ? AND project = ? AND device = ? AND metric = ? AND points > 1"
        " AND r.run = ? AND NOT EXISTS"
        " (SELECT 1 FROM absences WHERE series = s.id AND last_result = r.id) ORDER BY s.id",
        db_text(row->operator_name), db_text(row->project), db_text(row->device),
        db_text(row->metric), db_int(run));
    earlier_runs earlier = {0};
    while (!earlier.previous && db_next(tx, query))
        earlier = store_earlier_runs(tx, run, sqlite3_column_int64(query, 0));
    db_done(query);
    return earlier;
}

kept_run store_kept_run(store_tx *tx, int64_t run, const earlier_runs *earlier,
                        bool may_have_stepped)
{
    text_buffer inputs = {0};
    if (earlier)
        text_appendf(&inputs, "%d %" PRId64, may_have_stepped, earlier->previous);
    for (size_t i = 0; earlier && i < EARLIER_COMMITS; i++)
        text_appendf(&inputs, " %" PRId64, earlier->commits[i]);
    sqlite3_stmt *query =
        db_query(tx,
                 "SELECT " STAMP " || ' ' || coalesce(?, search_revision), stamp, verdict_json"
                 " FROM overview_runs WHERE run = ?",
                 db_text(inputs.data), db_int(run));
    kept_run kept = {0};
    if (db_next(tx, query)) {
        text_copy(kept.stamp.text, sizeof kept.stamp.text, db_column_text(query, 0));
        kept.is_current = text_equal(kept.stamp.text, db_column_text(query, 1));
        kept.verdict = kept.is_current ? json_parse(db_column_text(query, 2)) : NULL;
    }
    db_done(query);
    free(inputs.data);
    return kept;
}

void store_track_run(store_tx *tx, int64_t run)
{
    db_exec(tx,
            "INSERT OR IGNORE INTO overview_runs (run, project, history_time_ms, commit_depth,"
            " time_ms) SELECT id, project, history_time_ms, commit_depth, time_ms FROM runs"
            " WHERE id = ? AND visible",
            db_int(run));
}

void store_keep_run(store_tx *tx, int64_t run, const kept_stamp *stamp, const cJSON *verdict)
{
    char *text = verdict ? json_print(verdict) : NULL;
    db_exec(tx, "UPDATE overview_runs SET stamp = ?, verdict_json = ? WHERE run = ?",
            db_text(stamp->text), db_text(text), db_int(run));
    free(text);
}

void store_forget_runs(store_tx *tx, const char *project, int64_t since_ms, const cJSON *shown,
                       int64_t window_ms)
{
    char *ids = json_print(shown);
    db_exec(tx,
            "DELETE FROM overview_runs WHERE project = coalesce(?, project) AND time_ms > ?"
            " AND run NOT IN (SELECT value FROM json_each(?))",
            db_text(project), db_int(since_ms), db_text(ids));
    db_exec(tx,
            "DELETE FROM overview_runs WHERE run IN (SELECT run FROM (SELECT run,"
            " max(time_ms) OVER (PARTITION BY project) - time_ms AS age_ms FROM overview_runs)"
            " WHERE age_ms >= ?)",
            db_int(window_ms));
    free(ids);
}
