#include "store/imports/uploads.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "store/db.h"
#include "store/imports/imports.h"
#include "store/results/results.h"
#include "store/runs/pairs.h"
#include "store/runs/run_log.h"

enum { RESULTS_AT_ONCE = 1000 };

cJSON *store_upload_describe(store_tx *tx, int64_t id)
{
    cJSON *run = db_first_json(
        tx, db_query(tx,
                     "SELECT uuid, purpose, state, project, suite, filter, branch,"
                     " commit_id AS [commit], commit_time_ms, commit_depth, subject, author,"
                     " base_commit_id AS base, harness_commit_id AS harness_commit,"
                     " base_harness_commit_id AS base_harness_commit, gate, unbuilt_side,"
                     " untouched, message, time_ms, started_time_ms, finished_time_ms"
                     " FROM runs WHERE id = ?",
                     db_int(id)));
    char *log = store_log_read(tx, id, 0);
    if (run) {
        json_set_string(run, "log", log);
        json_set(run, "jobs",
                 db_all_json(tx, db_query(tx,
                                          "SELECT id, state, priority, device, device_kind,"
                                          " device_id, message, started_time_ms, finished_time_ms"
                                          " FROM jobs WHERE run = ? ORDER BY id",
                                          db_int(id))));
        json_set(run, "accepted",
                 db_all_json(tx, db_query(tx,
                                          "SELECT filter, reason, time_ms FROM accepted_slowdowns"
                                          " WHERE run = ? ORDER BY id",
                                          db_int(id))));
    }
    free(log);
    return run;
}

static cJSON *describe_place(store_tx *tx, const cJSON *result)
{
    return db_first_json(
        tx, db_query(tx,
                     "SELECT c.job, c.pair, p.base_json IS NOT NULL AS on_base,"
                     " p.head_json IS NOT NULL AS on_head, " CASE_IS_SCRIPT " AS is_script,"
                     " json_extract(c.case_json, '$.call') AS call_json"
                     " FROM results r CROSS JOIN cases c ON c.job = r.job AND c.result = r.id"
                     " CROSS JOIN planned_pairs p ON p.id = c.pair WHERE r.id = ?",
                     db_int(json_integer(result, "id", 0))));
}

void store_upload_each_result(store_tx *tx, int64_t run, void (*visit)(void *, const cJSON *),
                              void *context)
{
    store_page page = {.limit = RESULTS_AT_ONCE};
    do {
        cJSON *result, *results = store_result_list(tx, &(store_result_filter){.run = run}, &page);
        store_export_complete(tx, results);
        cJSON_ArrayForEach (result, results) {
            cJSON_DeleteItemFromObjectCaseSensitive(result, "run_details");
            json_set(result, "in_job", describe_place(tx, result));
            visit(context, result);
        }
        cJSON_Delete(results);
        page.after = page.next;
    } while (page.next && store_ok(tx));
}

static int64_t *own_id(strmap *ids, int64_t id_in_file)
{
    char given[24];
    snprintf(given, sizeof given, "%" PRId64, id_in_file);
    return strmap_at(ids, given);
}

store_new_run store_upload_new_run(const run_record *run, const char *uploaded_by)
{
    return (store_new_run){.purpose = run->purpose,
                           .project = run->project,
                           .source = "upload",
                           .uuid = run->uuid,
                           .branch = run->branch,
                           .time_ms = run->time_ms,
                           .suite = run->suite,
                           .filter = run->filter,
                           .requested_by = uploaded_by,
                           .commit = run->commit,
                           .subject = run->subject,
                           .author = run->author,
                           .base_commit = run->base,
                           .commit_time_ms = run->commit_time_ms,
                           .commit_depth = run->commit_depth,
                           .finished = true,
                           .hidden = true};
}

static int64_t add_run(store_tx *tx, const store_new_run *added, const run_record *run)
{
    const int64_t id = store_run_add(tx, added);
    db_exec(tx,
            "UPDATE runs SET state = ?, message = ?, unbuilt_side = ?, untouched = ?,"
            " harness_commit_id = ?, base_harness_commit_id = ?, started_time_ms = ?,"
            " finished_time_ms = ? WHERE id = ?",
            db_text(run->state), db_text(run->message), db_text(run->unbuilt_side),
            db_int_or_null(run->untouched), db_text(run->harness_commit[SIDE_HEAD]),
            db_text(run->harness_commit[SIDE_BASE]), db_int_or_null(run->started_time_ms),
            db_int_or_null(run->finished_time_ms), db_int(id));
    return id;
}

static int64_t add_job(store_tx *tx, int64_t run, const job_record *job)
{
    db_exec(tx,
            "INSERT INTO jobs (run, state, stage, priority, device, device_kind, device_id,"
            " message, started_time_ms, finished_time_ms)"
            " VALUES (?, ?, 'measure', ?, ?, ?, ?, ?, ?, ?)",
            db_int(run), db_text(job->state), db_int(job->priority), db_text(job->device),
            db_text(job->device_kind), db_text(job->device_id), db_text(job->message),
            db_int_or_null(job->started_time_ms), db_int_or_null(job->finished_time_ms));
    return db_inserted_id(tx);
}

store_upload store_upload_begin(store_tx *tx, const store_new_run *added, const run_record *run)
{
    store_upload upload = {.run = add_run(tx, added, run)};
    const cJSON *item;
    cJSON_ArrayForEach (item, run->jobs) {
        const job_record job = job_record_read(item);
        *own_id(&upload.jobs, job.id) = add_job(tx, upload.run, &job);
    }
    cJSON_ArrayForEach (item, run->accepted) {
        const acceptance_record accepted = acceptance_record_read(item);
        db_exec(tx,
                "INSERT INTO accepted_slowdowns (run, filter, reason, accepted_by, time_ms)"
                " VALUES (?, ?, ?, ?, ?)",
                db_int(upload.run), db_text(accepted.filter), db_text(accepted.reason),
                db_text(added->requested_by), db_int(accepted.time_ms));
    }
    if (run->log)
        store_log_text(tx, upload.run, run->log);
    return upload;
}

void store_upload_free(store_upload *upload)
{
    strmap_free(&upload->jobs);
    strmap_free(&upload->pairs);
}

/* Definitions are left empty but for what store_pair_each_attempt() reads. */
static void add_case(store_tx *tx, store_upload *upload, const store_result_origin *origin,
                     const job_place *place, int64_t result)
{
    int64_t *pair = own_id(&upload->pairs, place->pair);
    if (!*pair) {
        db_exec(tx,
                "INSERT INTO planned_pairs (job, base_json, head_json)"
                " VALUES (?, iif(?, '{}', NULL), iif(?, '{}', NULL))",
                db_int(origin->job), db_int(place->on_base), db_int(place->on_head));
        *pair = db_inserted_id(tx);
    }
    cJSON *definition = cJSON_CreateObject();
    if (place->call)
        json_set(definition, "call", json_copy(place->call));
    if (place->is_script)
        json_object_at(definition, "script");
    char *text = json_print(definition);
    db_exec(tx,
            "INSERT INTO cases (job, side, attempt, pair, result, case_json)"
            " VALUES (?, ?, ?, ?, ?, ?)",
            db_int(origin->job), db_text(origin->side), db_int(origin->attempt), db_int(*pair),
            db_int(result), db_text(text));
    free(text);
    cJSON_Delete(definition);
}

void store_upload_add_result(store_tx *tx, store_upload *upload, int64_t series, cJSON *result)
{
    cJSON *in_job = cJSON_DetachItemFromObjectCaseSensitive(result, "in_job");
    cJSON_DeleteItemFromObjectCaseSensitive(result, "run_details");
    const job_place place = job_place_read(in_job);
    const result_run run = result_run_read(result);
    const store_result_origin origin = {.run = upload->run,
                                        .job = *own_id(&upload->jobs, place.job),
                                        .side = run_side_names[run.side],
                                        .attempt = run.attempt};
    if (!origin.job)
        store_fail(tx, ERROR_INVALID, "in_job: the run has no such job");
    const bench_result typed = result_read(result);
    const int64_t id = store_result_insert(tx, &origin, series, &typed);
    if (origin.side)
        add_case(tx, upload, &origin, &place, id);
    db_exec(tx, "UPDATE jobs SET cases = cases + 1, cases_done = cases_done + 1 WHERE id = ?",
            db_int(origin.job));
    cJSON_Delete(in_job);
}
