#include "store/runs/runs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "store/db.h"
#include "util/digest.h"

int64_t store_run_add(store_tx *tx, const store_new_run *run)
{
    const hex_text new_uuid = random_uuid();
    const int64_t time_ms = run->time_ms ? run->time_ms : clock_epoch_ms();
    char *request = run->request ? json_print(run->request) : NULL;
    db_exec(tx, "INSERT OR IGNORE INTO projects (name) VALUES (?)", db_text(run->project));
    db_exec(tx,
            "INSERT INTO runs (project, branch, uuid, purpose, state, visible, suite, filter,"
            " commit_id, commit_time_ms, subject, author, base_commit_id, history_time_ms,"
            " commit_depth, time_ms, source, requested_by, request_json, seed)"
            " VALUES (?1, coalesce(?2, (SELECT default_branch FROM projects WHERE name = ?1)),"
            " ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            db_text(run->project), db_text(run->branch),
            db_text(run->uuid ? run->uuid : new_uuid.text),
            db_text(run_purpose_names[run->purpose]), db_text(run->finished ? "done" : "queued"),
            db_int(!run->hidden), db_text(run->suite), db_text(run->filter), db_text(run->commit),
            db_int_or_null(run->commit_time_ms), db_text(run->subject), db_text(run->author),
            db_text(run->base_commit), db_int(run->commit_time_ms ? run->commit_time_ms : time_ms),
            db_int(run->commit_depth), db_int(time_ms), db_text(run->source),
            db_text(run->requested_by), db_text(request), db_int_or_null(run->seed));
    free(request);
    return db_inserted_id(tx);
}

int64_t store_run_seed(store_tx *tx, int64_t id)
{
    return db_first_int(
        tx, db_query(tx, "SELECT coalesce((SELECT seed FROM runs WHERE id = ?1), ?1)", db_int(id)));
}

store_run store_run_load(store_tx *tx, int64_t id)
{
    sqlite3_stmt *query =
        db_query(tx,
                 "SELECT state, unbuilt_side, project, source, message, commit_id,"
                 " base_commit_id, fetch_ref, only_json, request_json,"
                 " harness_commit_id, base_harness_commit_id, purpose = 'history'"
                 " FROM runs WHERE id = ?",
                 db_int(id));
    if (!db_next(tx, query))
        return (store_run){.unbuilt_side = SIDE_NONE};
    const store_run run = {
        .id = id,
        .state = run_state_parse(db_column_text(query, 0)),
        .unbuilt_side = run_side_parse(db_column_text(query, 1)),
        .is_history = sqlite3_column_int(query, 12),
        .is_patch = text_equal(db_column_text(query, 3), PATCH_SOURCE),
        .project = text_dup(db_column_text(query, 2)),
        .source = text_dup(db_column_text(query, 3)),
        .message = text_dup(db_column_text(query, 4)),
        .commit = text_dup(db_column_text(query, 5)),
        .base = text_dup(db_column_text(query, 6)),
        .fetch_ref = text_dup(db_column_text(query, 7)),
        .only = json_parse(db_column_text(query, 8)),
        .request = run_request_read(json_parse(db_column_text(query, 9))),
        .harness_commit[SIDE_HEAD] = text_dup(db_column_text(query, 10)),
        .harness_commit[SIDE_BASE] = text_dup(db_column_text(query, 11)),
        .seed = store_run_seed(tx, id),
    };
    db_done(query);
    return run;
}

void store_run_free(store_run *run)
{
    free(run->project);
    free(run->source);
    free(run->message);
    free(run->commit);
    free(run->base);
    free(run->harness_commit[SIDE_HEAD]);
    free(run->harness_commit[SIDE_BASE]);
    free(run->fetch_ref);
    cJSON_Delete(run->only);
    cJSON_Delete((cJSON *)run->request.detail);
}

build_source store_run_source(const store_run *run, run_side side)
{
    return (build_source){side == SIDE_BASE ? run->base : run->commit, run->harness_commit[side]};
}

run_state store_run_state(store_tx *tx, int64_t id)
{
    char *name = db_first_text(
        tx, db_query(tx, "SELECT state FROM runs WHERE id = ? AND visible", db_int(id)));
    if (!name)
        store_fail(tx, ERROR_NOT_FOUND, "there is no run %" PRId64, id);
    const run_state state = run_state_parse(name);
    free(name);
    return state;
}

bool store_run_has_ended(store_tx *tx, int64_t id)
{
    return run_state_has_ended(store_run_state(tx, id));
}

char *store_run_last_built_commit(store_tx *tx, int64_t id)
{
    return db_first_text(
        tx, db_query(tx,
                     "SELECT r.commit_id FROM runs own JOIN projects p ON p.name = own.project"
                     " CROSS JOIN runs r WHERE own.id = ? AND r.id <> own.id"
                     " AND +r.project = own.project AND +r.branch IN (own.branch, p.default_branch)"
                     " AND r.purpose = 'history' AND r.harness_commit_id IS NULL"
                     " AND r.import IS NULL"
                     " AND EXISTS (SELECT 1 FROM jobs WHERE run = r.id AND stage = 'measure')"
                     " ORDER BY r.id DESC LIMIT 1",
                     db_int(id)));
}

bool store_has_runs(store_tx *tx)
{
    return db_first_int(tx, db_query(tx, "SELECT 1 FROM runs WHERE visible LIMIT 1"));
}

void store_run_fail(store_tx *tx, int64_t id, const char *message)
{
    db_exec(tx, "UPDATE runs SET state = 'failed', message = ?, finished_time_ms = ? WHERE id = ?",
            db_text(message), db_int(clock_epoch_ms()), db_int(id));
}

void store_run_settle(store_tx *tx, int64_t id)
{
    db_exec(tx,
            "UPDATE runs SET (state, started_time_ms, finished_time_ms, message) = (SELECT"
            "  CASE WHEN max(state IN ('queued', 'running'))"
            "       THEN iif(min(started_time_ms) IS NULL, 'queued', 'running')"
            "       WHEN max(state = 'cancelled') THEN 'cancelled'"
            "       WHEN max(state = 'failed') THEN 'failed'"
            "       WHEN " RUN_LACKS_VERDICT " THEN runs.state ELSE 'done' END,"
            "  min(started_time_ms),"
            "  iif(max(state IN ('queued', 'running'))"
            "      OR (min(state = 'done') AND " RUN_LACKS_VERDICT
            "), NULL, max(finished_time_ms)),"
            "  min(message)"
            " FROM jobs WHERE run = ?1) WHERE id = ?1",
            db_int(id));
}
