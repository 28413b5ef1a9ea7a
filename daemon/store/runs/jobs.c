#include "store/runs/jobs.h"

#include <stdlib.h>

#include "base/clock.h"
#include "model/case.h"
#include "model/peak_memory.h"
#include "store/db.h"
#include "store/results/results.h"
#include "store/results/series.h"
#include "store/runs/runs.h"

#define IS_OPEN "state IN ('queued', 'running')"
#define PURPOSE "(SELECT purpose FROM runs WHERE id = run)"
#define SELECT_JOB                                                                                 \
    "SELECT id, run, priority, NOT " IS_OPEN ", cases, cases_done, stage, device,"                 \
    " coalesce(target_device_id, ''), device_kind, " PURPOSE " FROM jobs"
/* ?1 is a device's id and ?2 its model. A job for "pool" is one for "pool:0" too. */
#define WAITS_FOR_DEVICE                                                                           \
    "state = 'queued' AND stage = 'measure'"                                                       \
    " AND iif(target_device_id IS NULL, device = ?2,"                                              \
    " instr(?1 || ':', target_device_id || ':') = 1)"

int64_t store_job_add(store_tx *tx, const store_new_job *job)
{
    db_exec(tx,
            "INSERT INTO jobs (run, state, stage, priority, device, device_kind, target_device_id)"
            " VALUES (?, 'queued', ?, ?, ?, ?, ?)",
            db_int(job->run), db_text(job_stage_names[job->stage]), db_int(job->priority),
            db_text(job->device), db_text(job->device_kind), db_text(job->target_device_id));
    return db_inserted_id(tx);
}

void store_case_add(store_tx *tx, int64_t job, const cJSON *definition, run_side side, int attempt)
{
    char *text = json_print(definition);
    db_exec(tx, "INSERT INTO cases (job, side, attempt, pair, case_json) VALUES (?, ?, ?, ?, ?)",
            db_int(job), db_text(run_side_names[side]), db_int_or_null(attempt),
            db_int_or_null(case_read(definition).pair), db_text(text));
    db_exec(tx, "UPDATE jobs SET cases = cases + 1 WHERE id = ?", db_int(job));
    free(text);
}

static store_job first_job(store_tx *tx, sqlite3_stmt *query)
{
    store_job job = {0};
    if (!db_next(tx, query))
        return job;
    job.id = sqlite3_column_int64(query, 0);
    job.run = sqlite3_column_int64(query, 1);
    job.priority = sqlite3_column_int(query, 2);
    job.ended = sqlite3_column_int(query, 3);
    job.cases = sqlite3_column_int64(query, 4);
    job.cases_done = sqlite3_column_int64(query, 5);
    job.stage = job_stage_parse(db_column_text(query, 6));
    text_copy(job.device, sizeof job.device, db_column_text(query, 7));
    text_copy(job.target_device_id, sizeof job.target_device_id, db_column_text(query, 8));
    text_copy(job.device_kind, sizeof job.device_kind, db_column_text(query, 9));
    job.purpose = run_purpose_parse(db_column_text(query, 10));
    db_done(query);
    return job;
}

store_job store_job_get(store_tx *tx, int64_t id)
{
    return first_job(tx, db_query(tx, SELECT_JOB " WHERE id = ?", db_int(id)));
}

int64_t store_job_queued_time_ms(store_tx *tx, const store_job *job)
{
    return db_first_int(tx,
                        db_query(tx, "SELECT time_ms FROM runs WHERE id = ?", db_int(job->run)));
}

store_job store_job_next_for(store_tx *tx, const char *device_id, const char *model,
                             bool history_only)
{
    return first_job(
        tx, db_query(tx,
                     SELECT_JOB
                     " WHERE " WAITS_FOR_DEVICE " AND (NOT ?3 OR (SELECT"
                     " purpose = 'history' AND source <> 'backfill' FROM runs WHERE id = run))"
                     " ORDER BY priority DESC, id LIMIT 1",
                     db_text(device_id), db_text(model), db_int(history_only)));
}

store_job store_job_next_open(store_tx *tx, int64_t run, int64_t after_id)
{
    db_filter query = {0};
    db_filter_add(&query, SELECT_JOB " WHERE " IS_OPEN " AND id > ?", db_int(after_id));
    db_filter_add(&query, " AND run = ?", db_int_or_null(run));
    db_filter_sql(&query, " ORDER BY id LIMIT 1");
    return first_job(tx, db_filter_query(tx, &query));
}

void store_job_start(store_tx *tx, const store_job *job, const char *device_id)
{
    db_exec(tx,
            "UPDATE jobs SET state = 'running', device_id = ?,"
            " started_time_ms = coalesce(started_time_ms, ?) WHERE id = ? AND " IS_OPEN,
            db_text(device_id), db_int(clock_epoch_ms()), db_int(job->id));
    store_run_settle(tx, job->run);
}

void store_job_set_stage(store_tx *tx, const store_job *job, job_stage stage)
{
    db_exec(tx, "UPDATE jobs SET stage = ? WHERE id = ? AND " IS_OPEN,
            db_text(job_stage_names[stage]), db_int(job->id));
}

void store_run_move_jobs(store_tx *tx, int64_t run, job_stage from, job_stage to)
{
    db_exec(tx, "UPDATE jobs SET stage = ? WHERE run = ? AND stage = ? AND " IS_OPEN,
            db_text(job_stage_names[to]), db_int(run), db_text(job_stage_names[from]));
}

void store_job_requeue(store_tx *tx, const store_job *job)
{
    db_exec(tx, "UPDATE jobs SET state = 'queued' WHERE id = ? AND " IS_OPEN, db_int(job->id));
    store_run_settle(tx, job->run);
}

void store_job_end(store_tx *tx, const store_job *job, run_state state, const char *message)
{
    db_exec(tx,
            "UPDATE jobs SET state = ?, message = ?, finished_time_ms = ?"
            " WHERE id = ? AND " IS_OPEN,
            db_text(run_state_names[state]), db_text(message), db_int(clock_epoch_ms()),
            db_int(job->id));
    store_run_settle(tx, job->run);
}

store_case store_case_next(store_tx *tx, int64_t job)
{
    store_case pending = {.side = SIDE_NONE};
    sqlite3_stmt *query = db_query(tx,
                                   "SELECT id, side, attempt, case_json FROM cases"
                                   " WHERE job = ? AND result IS NULL ORDER BY id LIMIT 1",
                                   db_int(job));
    if (!db_next(tx, query))
        return pending;
    pending.id = sqlite3_column_int64(query, 0);
    pending.side = run_side_parse(db_column_text(query, 1));
    pending.attempt = sqlite3_column_int(query, 2);
    pending.definition = case_read(json_parse(db_column_text(query, 3)));
    db_done(query);
    return pending;
}

void store_case_free(const store_case *pending)
{
    cJSON_Delete((cJSON *)pending->definition.detail);
}

static int64_t add_result(store_tx *tx, const store_job *job, const store_case *pending,
                          const cJSON *result)
{
    const store_result_origin origin = {.run = job->run,
                                        .job = job->id,
                                        .side = run_side_names[pending->side],
                                        .attempt = pending->attempt,
                                        .identity = pending->definition.identity};
    const int64_t id = store_result_add(tx, &origin, result).id;
    db_exec(tx, "UPDATE cases SET result = ? WHERE id = ?", db_int(id), db_int(pending->id));
    db_exec(tx, "UPDATE jobs SET cases_done = cases_done + 1 WHERE id = ?", db_int(job->id));
    return id;
}

/* Peak memory gets its own case, since gates and rechecks find results through their cases. That
 * case is not `reported`, so later jobs need not produce it, and failures show only in the time's
 * series. */
static void add_peak_memory(store_tx *tx, const store_job *job, const store_case *timed,
                            const cJSON *memory)
{
    if (!store_series_check_unit(tx, job->run, timed->definition.identity, memory, &(kb_error){0}))
        return; /* The project's own results have that series, in another unit. */
    cJSON *definition = json_copy(timed->definition.detail);
    json_set_string(definition, "metric", PEAK_MEMORY_METRIC);
    json_set_bool(definition, "reported", false);
    cJSON_DeleteItemFromObjectCaseSensitive(json_get(definition, "call"), "outputs");
    store_case_add(tx, job->id, definition, timed->side, timed->attempt);
    store_case added = *timed;
    added.id = db_inserted_id(tx);
    add_result(tx, job, &added, memory);
    cJSON_Delete(definition);
}

int64_t store_case_finish(store_tx *tx, const store_job *job, const store_case *pending,
                          const cJSON *result)
{
    if (!db_first_int(tx, db_query(tx, "SELECT 1 FROM cases WHERE id = ? AND result IS NULL",
                                   db_int(pending->id))))
        return 0;
    cJSON *time = json_copy(result), *memory = peak_memory_split(time);
    const int64_t id = add_result(tx, job, pending, time);
    if (memory)
        add_peak_memory(tx, job, pending, memory);
    cJSON_Delete(memory);
    cJSON_Delete(time);
    return id;
}

int64_t store_queue_length(store_tx *tx)
{
    return db_first_int(tx, db_query(tx, "SELECT count(*) FROM jobs WHERE state = 'queued'"));
}

bool store_job_waits_for(store_tx *tx, int64_t job, const char *device_id, const char *model)
{
    return db_first_int(tx,
                        db_query(tx, "SELECT 1 FROM jobs WHERE " WAITS_FOR_DEVICE " AND id = ?3",
                                 db_text(device_id), db_text(model), db_int(job)));
}

bool store_run_is_paused(store_tx *tx, int64_t run)
{
    return db_first_int(tx, db_query(tx,
                                     "SELECT count(started_time_ms) AND max(state = 'queued')"
                                     " AND NOT max(state = 'running') FROM jobs WHERE run = ?",
                                     db_int(run)));
}

int64_t store_run_cases_left(store_tx *tx, int64_t run)
{
    return db_first_int(tx,
                        db_query(tx,
                                 "SELECT iif(max(state = 'running') AND NOT max(state = 'queued'),"
                                 " sum(cases - cases_done), -1) FROM jobs WHERE run = ?",
                                 db_int(run)));
}

store_activity store_device_activity(store_tx *tx, const char *device_id, const char *model)
{
    /* An aggregate gives a row even where the device has no job. */
    sqlite3_stmt *query =
        db_query(tx,
                 "SELECT run, min(id), (SELECT count(*) FROM jobs WHERE " WAITS_FOR_DEVICE ")"
                 " FROM jobs WHERE state = 'running' AND device_id = ?1",
                 db_text(device_id), db_text(model));
    store_activity activity = {0};
    if (db_next(tx, query))
        activity = (store_activity){.run = sqlite3_column_int64(query, 0),
                                    .job = sqlite3_column_int64(query, 1),
                                    .queued_jobs = sqlite3_column_int64(query, 2)};
    db_done(query);
    return activity;
}
