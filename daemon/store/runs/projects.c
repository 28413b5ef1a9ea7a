#include "store/runs/projects.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "store/db.h"
#include "store/results/dropped_commits.h"
#include "store/results/series.h"

#define IS_OPEN "state IN ('queued', 'running')"
#define KEYS "(SELECT value FROM json_each(?2))"
#define IS_ON_BRANCH_OF_NEW "+r.branch IN (new.branch, " LEFT_BRANCH("new.branch") ")"
#define IS_REPORTED_BY(script)                                                                     \
    "json_extract(case_json, '$.script.name') = " script                                           \
    " AND json_extract(case_json, '$.reported')"

char *store_default_branch(store_tx *tx, const char *project)
{
    return db_first_text(
        tx, db_query(tx, "SELECT default_branch FROM projects WHERE name = ?", db_text(project)));
}

void store_default_branch_set(store_tx *tx, const char *project, const char *branch)
{
    if (!db_exec(tx,
                 "INSERT INTO projects (name, default_branch) VALUES (?1, ?2) ON CONFLICT"
                 " DO UPDATE SET default_branch = ?2 WHERE default_branch <> ?2",
                 db_text(project), db_text(branch)))
        return;
    db_exec(tx,
            "UPDATE series SET points = 0, latest_result = NULL,"
            " summary_json = '{\"points\":0,\"recent\":[]}' WHERE project = ?",
            db_text(project));
    /* Materialized, since the loop updates the table that this reads. */
    sqlite3_stmt *counts =
        db_query(tx,
                 "WITH counts AS MATERIALIZED (SELECT id, (SELECT count(*) FROM points p"
                 " WHERE p.series = series.id AND branch = ?) FROM series WHERE project = ? AND "
                 "visible" RUN_ONCE ") SELECT * FROM counts",
                 db_text(branch), db_text(project));
    while (db_next(tx, counts))
        store_series_refresh(tx, sqlite3_column_int64(counts, 0), sqlite3_column_int64(counts, 1));
}

char *store_followed_commit(store_tx *tx, const char *key, const char *branch)
{
    return db_first_text(
        tx, db_query(tx, "SELECT commit_id FROM followed_branches WHERE key = ? AND branch = ?",
                     db_text(key), db_text(branch)));
}

void store_followed_commit_set(store_tx *tx, const char *project, const char *key,
                               const char *branch, const char *commit, int64_t run)
{
    db_exec(tx,
            "INSERT OR REPLACE INTO followed_branches (project, key, branch, commit_id, run)"
            " VALUES (?, ?, ?, ?, ?)",
            db_text(project), db_text(key), db_text(branch), db_text(commit), db_int(run));
}

void store_followed_set_keys(store_tx *tx, const char *project, const cJSON *keys)
{
    char *text = json_print(keys);
    db_exec(tx, "UPDATE followed_branches SET project = ?1 WHERE project IS NULL AND key IN " KEYS,
            db_text(project), db_text(text));
    db_exec(tx,
            "INSERT OR IGNORE INTO followed_branches (project, key, branch, commit_id, run)"
            " SELECT ?1, added.value, branch, commit_id, run"
            " FROM json_each(?2) added, followed_branches gone"
            " WHERE added.value NOT IN (SELECT key FROM followed_branches)"
            " AND project = ?1 AND gone.key NOT IN " KEYS " ORDER BY run",
            db_text(project), db_text(text));
    db_exec(tx, "DELETE FROM followed_branches WHERE project = ?1 AND key NOT IN " KEYS,
            db_text(project), db_text(text));
    free(text);
}

/* The query gives the runs' ids. */
static store_runs load_runs(store_tx *tx, sqlite3_stmt *query)
{
    store_runs runs = {0};
    size_t capacity = 0;
    while (db_next(tx, query)) {
        runs.items = alloc_grow(runs.items, runs.count, &capacity, sizeof *runs.items);
        runs.items[runs.count++] = store_run_load(tx, sqlite3_column_int64(query, 0));
    }
    return runs;
}

void store_runs_free(store_runs *runs)
{
    for (size_t i = 0; i < runs->count; i++)
        store_run_free(&runs->items[i]);
    free(runs->items);
}

store_runs store_runs_to_check_out(store_tx *tx, const char *project)
{
    return load_runs(tx,
                     db_query(tx,
                              "SELECT r.id FROM jobs j CROSS JOIN runs r ON r.id = j.run"
                              " WHERE j.state = 'queued' AND j.stage = 'checkout' AND r.project = ?"
                              " GROUP BY r.id ORDER BY max(priority) DESC, source = 'follow', r.id",
                              db_text(project)));
}

bool store_run_requested_since(store_tx *tx, const char *project, int64_t *last_run)
{
    const bool found = db_first_int(
        tx, db_query(tx,
                     "SELECT 1 FROM runs WHERE id > ? AND +project = ? AND source <> 'follow'"
                     " AND EXISTS (SELECT 1 FROM jobs WHERE run = runs.id AND stage = 'checkout')",
                     db_int(*last_run), db_text(project)));
    if (!found)
        *last_run = store_last_run(tx);
    return found;
}

int64_t store_last_run(store_tx *tx)
{
    return db_first_int(tx, db_query(tx, "SELECT max(id) FROM runs"));
}

int64_t store_run_to_build(store_tx *tx, const char *project, int max_ahead)
{
    return db_first_int(
        tx, db_query(tx,
                     "WITH built AS MATERIALIZED (SELECT commit_id, device, priority FROM runs"
                     "  JOIN jobs ON run = runs.id WHERE runs." IS_OPEN " AND jobs." IS_OPEN
                     "  AND +project = ?1 AND stage = 'measure'" RUN_ONCE ")"
                     " SELECT r.id FROM jobs j CROSS JOIN runs r ON r.id = j.run"
                     " WHERE j.state = 'queued' AND j.stage = 'build' AND r.project = ?1"
                     " AND (SELECT count(DISTINCT commit_id) FROM built b WHERE b.device = j.device"
                     "  AND b.priority >= j.priority AND b.commit_id <> r.commit_id) < ?2"
                     " ORDER BY j.priority DESC, j.id LIMIT 1",
                     db_text(project), db_int(max_ahead)));
}

void store_run_set_commit(store_tx *tx, int64_t run, const store_commit *commit)
{
    db_exec(
        tx,
        "UPDATE runs SET commit_id = ?, branch = ?, subject = ?, author = ?, commit_time_ms = ?,"
        " history_time_ms = coalesce(?, time_ms), commit_depth = ? WHERE id = ?",
        db_text(commit->id), db_text(commit->branch), db_text(commit->subject),
        db_text(commit->author), db_int_or_null(commit->time_ms),
        db_int_or_null(commit->history_time_ms), db_int(commit->depth), db_int(run));
}

void store_run_set_harness(store_tx *tx, int64_t run, run_side side, const char *commit)
{
    db_exec(tx,
            side == SIDE_BASE ? "UPDATE runs SET base_harness_commit_id = ? WHERE id = ?"
                              : "UPDATE runs SET harness_commit_id = ? WHERE id = ?",
            db_text(commit), db_int(run));
}

store_runs store_runs_waiting_before(store_tx *tx, int64_t run)
{
    return load_runs(tx,
                     db_query(tx,
                              "SELECT r.id FROM runs r"
                              " JOIN runs new ON new.id = ? WHERE r.state = 'queued'"
                              " AND r.id < new.id AND r.commit_id <> new.commit_id"
                              " AND r.purpose = new.purpose AND r.purpose IN ('history', 'gate')"
                              " AND r.fetch_ref IS new.fetch_ref"
                              " AND json_extract(r.request_json, '$.base')"
                              "  IS json_extract(new.request_json, '$.base')"
                              " AND +r.project = new.project AND " IS_ON_BRANCH_OF_NEW
                              " AND r.suite = new.suite AND r.filter IS new.filter"
                              " AND json_extract(r.request_json, '$.device')"
                              "  IS json_extract(new.request_json, '$.device')",
                              db_int(run)));
}

/* The first column of each row, parsed as JSON. */
static cJSON *all_values(store_tx *tx, sqlite3_stmt *query)
{
    cJSON *values = cJSON_CreateArray();
    while (db_next(tx, query))
        json_append(values, json_parse(db_column_text(query, 0)));
    return values;
}

int64_t store_run_covering(store_tx *tx, const run_request *request, const char *model,
                           const char *device_id)
{
    /* A run that is not yet checked out has its commit only in its request. */
    return db_first_int(
        tx,
        db_query(tx,
                 "SELECT r.id FROM runs r INDEXED BY runs_by_commit CROSS JOIN jobs j ON run = r.id"
                 " WHERE (commit_id = ?1 OR (commit_id IS NULL AND r.state = 'queued'"
                 "  AND json_extract(request_json, '$.commit') = ?1))"
                 " AND project = ?2 AND suite = ?3 AND coalesce(filter = ?4, filter IS NULL)"
                 " AND purpose = 'history' AND j.state IN ('queued', 'running', 'done')"
                 " AND device = ?5 AND coalesce(coalesce(device_id, target_device_id) = ?6, 1)",
                 db_text(request->commit), db_text(request->project), db_text(request->suite),
                 db_text(request->filter), db_text(model), db_text(device_id)));
}

store_runs store_runs_using_builds(store_tx *tx, const char *project)
{
    return load_runs(tx, db_query(tx,
                                  "SELECT id FROM runs WHERE " IS_OPEN " AND +project = ?"
                                  " AND commit_id IS NOT NULL AND EXISTS (SELECT 1 FROM jobs"
                                  "  WHERE run = runs.id AND (stage = 'measure' OR cases > 0))",
                                  db_text(project)));
}

static int64_t earlier_job(store_tx *tx, const store_job *job, const char *script, bool own_branch)
{
    /* Without the inner limit, a script that has never worked would scan its whole history. */
    return db_first_int(
        tx,
        db_query(tx,
                 "SELECT id FROM (SELECT j.id FROM runs now JOIN projects p ON p.name = now.project"
                 "  CROSS JOIN runs r ON r.project = now.project AND r.suite = now.suite"
                 "   AND r.branch = iif(?4, now.branch, p.default_branch)"
                 "  CROSS JOIN jobs j ON j.run = r.id"
                 "  WHERE now.id = ?1 AND r.id <> ?1 AND r.purpose = 'history'"
                 "  AND r.filter IS now.filter AND j.device = ?2 AND j.state = 'done'"
                 "  AND (r.history_time_ms, r.commit_depth)"
                 "   <= (now.history_time_ms, now.commit_depth)"
                 "  ORDER BY r.id DESC LIMIT 50) earlier"
                 " WHERE EXISTS (SELECT 1 FROM cases WHERE job = earlier.id"
                 "  AND (?3 IS NULL OR " IS_REPORTED_BY("?3") ")) LIMIT 1",
                 db_int(job->run), db_text(job->device), db_text(script), db_int(own_branch)));
}

cJSON *store_earlier_cases(store_tx *tx, const store_job *job, const char *script)
{
    int64_t earlier = earlier_job(tx, job, script, true);
    if (!earlier)
        earlier = earlier_job(tx, job, script, false);
    return all_values(tx, db_query(tx,
                                   "SELECT case_json FROM cases WHERE job = ?1"
                                   " AND coalesce(json_extract(case_json, '$.reported'), 1)"
                                   " AND (?2 IS NULL OR " IS_REPORTED_BY("?2") ") ORDER BY id",
                                   db_int(earlier), db_text(script)));
}

bool store_case_remove(store_tx *tx, const store_job *job, const store_case *pending)
{
    return db_exec(tx, "DELETE FROM cases WHERE id = ? AND result IS NULL", db_int(pending->id)) &&
           db_exec(tx, "UPDATE jobs SET cases = cases - 1 WHERE id = ?", db_int(job->id));
}

void store_case_add_finished(store_tx *tx, const store_job *job, const store_case *like,
                             const cJSON *definition, const cJSON *result)
{
    store_case added = *like;
    store_case_add(tx, job->id, definition, like->side, like->attempt);
    added.id = db_inserted_id(tx);
    added.definition = case_read(definition);
    store_case_finish(tx, job, &added, result);
}
