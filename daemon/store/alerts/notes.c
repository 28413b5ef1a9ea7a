#include "store/alerts/notes.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "store/db.h"
#include "store/results/commits.h"
#include "store/results/points.h"

#define SELECT_NOTES                                                                               \
    "SELECT id, time_ms, commit_id AS [commit], project, device, operator, text, author,"          \
    " created_time_ms FROM notes"

static int64_t time_of_commit(store_tx *tx, const char *project, const char *commit)
{
    sqlite3_stmt *query =
        db_query(tx,
                 "SELECT history_time_ms FROM runs WHERE commit_id = ?1 AND visible"
                 " AND (?2 IS NULL OR project = ?2) ORDER BY 1 LIMIT 1",
                 db_text(commit), db_text(project));
    if (!db_next(tx, query)) {
        store_fail(tx, ERROR_NOT_FOUND, "there is no run of the commit \"%s\"; give a time",
                   commit);
        return 0;
    }
    const int64_t time_ms = sqlite3_column_int64(query, 0);
    db_done(query);
    return time_ms;
}

/* A note for a name that no series has would show nowhere. */
static void check_scope(store_tx *tx, const store_new_note *note)
{
    if ((note->project || note->device || note->operator_name) &&
        !db_first_int(tx, db_query(tx,
                                   "SELECT 1 FROM series WHERE project = coalesce(?, project)"
                                   " AND device = coalesce(?, device)"
                                   " AND operator = coalesce(?, operator) LIMIT 1",
                                   db_text(note->project), db_text(note->device),
                                   db_text(note->operator_name))))
        store_fail(tx, ERROR_NOT_FOUND, "no series has that project, device model and operator");
}

int64_t store_note_add(store_tx *tx, const store_new_note *note)
{
    check_scope(tx, note);
    char *commit = store_commit_resolve(tx, note->project, note->commit);
    const int64_t time_ms = commit ? time_of_commit(tx, note->project, commit) : note->time_ms;
    db_exec(tx,
            "INSERT INTO notes (time_ms, commit_id, project, device, operator, text, author,"
            " created_time_ms) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            db_int(time_ms), db_text(commit), db_text(note->project), db_text(note->device),
            db_text(note->operator_name), db_text(note->text), db_text(note->author),
            db_int(clock_epoch_ms()));
    free(commit);
    return db_inserted_id(tx);
}

cJSON *store_note_get(store_tx *tx, int64_t id)
{
    cJSON *note = db_first_json(tx, db_query(tx, SELECT_NOTES " WHERE id = ?", db_int(id)));
    if (!note)
        store_fail(tx, ERROR_NOT_FOUND, "there is no note %" PRId64, id);
    return note;
}

void store_note_remove(store_tx *tx, int64_t id)
{
    if (!db_exec(tx, "DELETE FROM notes WHERE id = ?", db_int(id)))
        store_fail(tx, ERROR_NOT_FOUND, "there is no note %" PRId64, id);
}

cJSON *store_note_list(store_tx *tx, const store_note_filter *filter, store_page *page)
{
    db_filter query = {0};
    db_filter_add(&query, SELECT_NOTES " WHERE time_ms >= ?", db_int(filter->from_ms));
    db_filter_add(&query, " AND time_ms <= ?", db_int(filter->to_ms));
    db_filter_add(&query, " AND coalesce(project = ?, 1)", db_text(filter->project));
    db_filter_add(&query, " AND coalesce(device = ?, 1)", db_text(filter->device));
    db_filter_add(&query, " AND coalesce(operator = ?, 1)", db_text(filter->operator_name));
    db_filter_add(&query, " AND id < ?", db_int_or_null(page->after));
    db_filter_sql(&query, " ORDER BY id DESC");
    return db_filter_page(tx, &query, page);
}

cJSON *store_software_changes(store_tx *tx, int64_t series, const store_period *period)
{
    db_filter query = {0};
    db_filter_add(&query,
                  "SELECT result, run, commit_id AS [commit], history_time_ms AS time_ms,"
                  " run_time_ms, (SELECT part_json FROM shared_parts WHERE id = software)"
                  " AS software_json, (SELECT part_json FROM shared_parts WHERE id = earlier)"
                  " AS software_before_json FROM (SELECT p.*, runs.commit_id, r.software,"
                  "  lag(r.software) OVER (PARTITION BY r.software IS NULL ORDER BY " POINT_KEY
                  ") AS earlier,"
                  "  lag(coalesce(p.timer, '')) OVER (PARTITION BY p.status ORDER BY " POINT_KEY
                  ") AS earlier_timer"
                  "  FROM series s CROSS JOIN projects ON name = s.project"
                  "  CROSS JOIN points p ON p.series = s.id AND p.branch = default_branch"
                  "  CROSS JOIN runs ON runs.id = p.run CROSS JOIN results r ON r.id = p.result"
                  "  WHERE s.id = ? AND runs.visible",
                  db_int(series));
    db_filter_period(&query, period);
    db_filter_sql(
        &query, ") WHERE software <> earlier OR (status = 'measured' AND timer <> earlier_timer)");
    return db_all_json(tx, db_filter_query(tx, &query));
}
