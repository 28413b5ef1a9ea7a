#include "store/runs/run_json.h"

#include <stdlib.h>

#include "store/db.h"
#include "store/results/commits.h"
#include "store/runs/allocations.h"
#include "store/runs/pairs.h"
#include "store/runs/runs.h"

#define TOTAL_CASES                                                                                \
    "coalesce((SELECT sum(cases) FROM jobs WHERE run = runs.id), measured + skipped + errors)"
/* An imported run has no jobs to name its device models, so its first result stands for them. */
#define FIRST_MODEL(run)                                                                           \
    "(SELECT s.device FROM results r CROSS JOIN series s ON s.id = r.series"                       \
    " WHERE r.run = " run ".id ORDER BY r.id LIMIT 1)"
#define PREVIOUS_RUN                                                                               \
    "(SELECT e.id FROM runs e INDEXED BY runs_in_order WHERE e.state = 'done' AND e.visible"       \
    " AND e.project = runs.project AND e.suite IS runs.suite AND e.branch = runs.branch"           \
    " AND e.purpose = runs.purpose AND e.filter IS runs.filter"                                    \
    " AND (e.history_time_ms, e.commit_depth, e.time_ms, e.id)"                                    \
    "  < (runs.history_time_ms, runs.commit_depth, runs.time_ms, runs.id)"                         \
    " AND coalesce((SELECT max(theirs.device = ours.device) FROM jobs ours, jobs theirs"           \
    "  WHERE ours.run = runs.id AND theirs.run = e.id), " FIRST_MODEL("e") " IS " FIRST_MODEL(     \
        "runs") ")"                                                                                \
                " ORDER BY e.history_time_ms DESC, e.commit_depth DESC, e.time_ms DESC, e.id "     \
                "DESC LIMIT 1)"
#define SELECT_RUNS                                                                                \
    "SELECT id, uuid, state, purpose, project, suite, filter, commit_id AS [commit], branch,"      \
    " commit_time_ms, subject, author, base_commit_id AS base, source, requested_by, message,"     \
    " harness_commit_id AS harness_commit, base_harness_commit_id AS base_harness_commit,"         \
    " iif(" RUN_IS_PAIRED ", run_gate(state, unbuilt_side, gate), gate) AS gate,"                  \
    " " PREVIOUS_RUN " AS previous_run,"                                                           \
    " time_ms, started_time_ms, finished_time_ms, nullif(log_bytes, 0) AS log_bytes,"              \
    " " TOTAL_CASES " AS [counts.cases],"                                                          \
    " measured AS [counts.measured], skipped AS [counts.skipped], errors AS [counts.error],"       \
    " failed_verdicts AS [counts.failed_verdicts], measured + skipped + errors AS "                \
    "[progress.done],"                                                                             \
    " " TOTAL_CASES " AS [progress.total] FROM runs WHERE visible"

static cJSON *job_list(store_tx *tx, int64_t run)
{
    cJSON *jobs = db_all_json(
        tx, db_query(tx,
                     "SELECT id, state, stage, priority, device,"
                     " coalesce(device_id, target_device_id) AS device_id, message,"
                     " started_time_ms, finished_time_ms, cases_done AS [progress.done],"
                     " cases AS [progress.total],"
                     " (SELECT json_object('operator', json_extract(case_json, '$.operator'),"
                     "   'impl', json_extract(case_json, '$.impl'), 'params', "
                     "json_extract(case_json, '$.params'))"
                     "  FROM cases WHERE job = jobs.id AND result IS NULL AND state = 'running'"
                     "  ORDER BY id LIMIT 1) AS case_json"
                     " FROM jobs WHERE run = ? ORDER BY id",
                     db_int(run)));
    for (cJSON *job = jobs ? jobs->child : NULL; job; job = job->next) {
        cJSON *allocations = store_allocations_of_job(tx, json_integer(job, "id", 0));
        if (cJSON_GetArraySize(allocations) > 0)
            json_set(job, "allocations", allocations);
        else
            cJSON_Delete(allocations);
    }
    return jobs;
}

static void complete(store_tx *tx, cJSON *run)
{
    json_set(run, "jobs", job_list(tx, json_integer(run, "id", 0)));
}

cJSON *store_run_get(store_tx *tx, int64_t id)
{
    if (store_run_state(tx, id) == STATE_NONE)
        return NULL;
    cJSON *run = db_first_json(tx, db_query(tx, SELECT_RUNS " AND id = ?", db_int(id)));
    if (run)
        complete(tx, run);
    return run;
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
