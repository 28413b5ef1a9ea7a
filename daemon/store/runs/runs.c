#include "store/runs/runs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "store/db.h"
#include "store/runs/jobs.h"
#include "store/runs/pairs.h"
#include "util/digest.h"

#define SELECT_RUNS                                                                                \
    "SELECT id, uuid, state, purpose, project, suite, filter, commit_id AS [commit], branch,"      \
    " commit_time_ms, subject, author, base_commit_id AS base, source, requested_by, message,"     \
    " iif(" RUN_IS_PAIRED ", run_gate(state, unbuilt_side, gate), gate) AS gate,"                  \
    " time_ms, started_time_ms, finished_time_ms, nullif(log_bytes, 0) AS log_bytes,"              \
    " 0 AS [counts.cases],"                                                                        \
    " measured AS [counts.measured], skipped AS [counts.skipped], errors AS [counts.error],"       \
    " failed_verdicts AS [counts.failed_verdicts], measured + skipped + errors AS "                \
    "[progress.done],"                                                                             \
    " coalesce((SELECT sum(cases) FROM jobs WHERE run = runs.id), measured + skipped + errors)"    \
    " AS [progress.total] FROM runs WHERE visible"

int64_t store_run_add(store_tx *tx, const store_new_run *run)
{
    const hex_text new_uuid = random_uuid();
    const int64_t time_ms = run->time_ms ? run->time_ms : clock_epoch_ms();
    char *request = run->request ? json_print(run->request) : NULL;
    db_exec(tx, "INSERT OR IGNORE INTO projects (name) VALUES (?)", db_text(run->project));
    db_exec(tx,
            "INSERT INTO runs (project, branch, uuid, purpose, state, visible, suite, filter,"
            " commit_id, commit_time_ms, subject, author, base_commit_id, history_time_ms,"
            " commit_depth, time_ms, source, requested_by, request_json)"
            " VALUES (?1, coalesce(?2, (SELECT default_branch FROM projects WHERE name = ?1)),"
            " ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            db_text(run->project), db_text(run->branch),
            db_text(run->uuid ? run->uuid : new_uuid.text), db_text(run->purpose),
            db_text(run->finished ? "done" : "queued"), db_int(!run->hidden), db_text(run->suite),
            db_text(run->filter), db_text(run->commit), db_int_or_null(run->commit_time_ms),
            db_text(run->subject), db_text(run->author), db_text(run->base_commit),
            db_int(run->commit_time_ms ? run->commit_time_ms : time_ms), db_int(run->commit_depth),
            db_int(time_ms), db_text(run->source), db_text(run->requested_by), db_text(request));
    free(request);
    return db_inserted_id(tx);
}

static void complete(store_tx *tx, cJSON *run)
{
    json_set_integer(json_get(run, "counts"), "cases",
                     json_integer(json_get(run, "progress"), "total", 0));
    json_set(run, "jobs", store_job_list(tx, json_integer(run, "id", 0)));
}

static void fail_for_no_run(store_tx *tx, int64_t id)
{
    store_fail(tx, ERROR_NOT_FOUND, "there is no run %" PRId64, id);
}

cJSON *store_run_get(store_tx *tx, int64_t id)
{
    cJSON *run = db_first_json(tx, db_query(tx, SELECT_RUNS " AND id = ?", db_int(id)));
    if (run)
        complete(tx, run);
    else
        fail_for_no_run(tx, id);
    return run;
}

bool store_run_has_ended(store_tx *tx, int64_t id)
{
    char *state = db_first_text(
        tx, db_query(tx, "SELECT state FROM runs WHERE id = ? AND visible", db_int(id)));
    if (!state)
        fail_for_no_run(tx, id);
    const bool ended = state && !text_equal(state, "queued") && !text_equal(state, "running");
    free(state);
    return ended;
}

cJSON *store_run_list(store_tx *tx, const store_run_filter *filter, store_page *page)
{
    char *commit = store_commit_resolve(tx, filter->project, filter->commit);
    db_filter query = {0};
    db_filter_sql(&query, SELECT_RUNS);
    db_filter_add(&query, " AND project = ?", db_text(filter->project));
    db_filter_add(&query, " AND suite = ?", db_text(filter->suite));
    db_filter_add(&query, " AND state = ?", db_text(filter->state));
    db_filter_add(&query, " AND purpose = ?", db_text(filter->purpose));
    db_filter_add(&query, " AND branch = ?", db_text(filter->branch));
    db_filter_add(&query, " AND commit_id = ?", db_text(commit));
    db_filter_add(&query, " AND id < ?", db_int_or_null(page->after));
    db_filter_sql(&query, " ORDER BY id DESC");
    cJSON *runs = db_filter_page(tx, &query, page);
    free(commit);
    cJSON *run;
    cJSON_ArrayForEach (run, runs)
        complete(tx, run);
    return runs;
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

static char *commit_after(store_tx *tx, const char *project, const char *prefix, const char *after)
{
    return db_first_text(
        tx, db_query(tx,
                     "SELECT commit_id FROM runs WHERE commit_id >= ?1"
                     " AND commit_id < ?1 || char(0x10ffff) AND commit_id > ?2 AND visible"
                     " AND (?3 IS NULL OR project = ?3) ORDER BY commit_id LIMIT 1",
                     db_text(prefix), db_text(after), db_text(project)));
}

char *store_commit_resolve(store_tx *tx, const char *project, const char *prefix)
{
    char *first = prefix ? commit_after(tx, project, prefix, "") : NULL;
    if (!first)
        return text_dup(prefix);
    char *second = text_equal(first, prefix) ? NULL : commit_after(tx, project, prefix, first);
    if (second)
        store_fail(tx, ERROR_INVALID, "commit \"%s\" could be %s or %s; give more of it", prefix,
                   first, second);
    free(second);
    return first;
}
