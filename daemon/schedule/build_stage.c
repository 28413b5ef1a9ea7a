/* The stage `build`: builds a run's commit, and gives its jobs the cases of that commit's suite. */
#include <inttypes.h>
#include <stdlib.h>

#include "project/repeat.h"
#include "schedule/plan.h"
#include "schedule/stagehand.h"
#include "store/projects.h"
#include "store/run_log.h"
#include "suite/folder.h"

static suite *load_suite(const checkout *co, const char *name, const catalog *cat, kb_error *err)
{
    suite *s = suite_folder_find(co->suites_folder, name, cat, err);
    if (!s)
        error_prefix(err, "cannot load the suite");
    return s;
}

/* The cases of each job of the run, in a plan; or NULL. `*is_commits_fault` tells a commit that is
 * broken from a request for something that it does not have. */
static run_plan *build_and_plan(stagehand *hand, const cJSON *order, bool *is_commits_fault,
                                kb_error *err)
{
    const cJSON *request = json_get(order, "request");
    const char *commit = json_string(order, "commit");
    checkout *co = build_ensure(&hand->home, commit, &hand->watch, err);
    catalog *cat = co ? checkout_describe(co, &hand->watch, err) : NULL;
    suite *s = cat ? load_suite(co, json_string(request, "suite"), cat, err) : NULL;
    *is_commits_fault = !cat || (!s && err->kind != ERROR_NOT_FOUND);
    const repeat_origin origin = {.suite = json_string(request, "suite"), .commit = commit};
    run_plan *plan = s ? run_plan_for_suite(hand->svc, s, request, &origin, err) : NULL;
    suite_free(s);
    catalog_free(cat);
    checkout_free(co);
    return plan;
}

static const cJSON *cases_for(const run_plan *plan, const store_job *job)
{
    for (size_t i = 0; i < plan->job_count; i++) {
        const device_choice *where = &plan->jobs[i].where;
        if (job->target_device_id[0]
                ? text_equal(where->device->id, job->target_device_id)
                : where->any_of_model && text_equal(where->device->model, job->device))
            return plan->jobs[i].cases;
    }
    return NULL;
}

/* A job that has cases already came back because its build was lost. */
static void release_job(store_tx *tx, const store_job *job, const cJSON *cases)
{
    const char *device = job->target_device_id[0] ? job->target_device_id : job->device;
    store_job_set_stage(tx, job, "measure");
    if (job->cases > 0)
        return;
    const cJSON *definition;
    cJSON_ArrayForEach (definition, cases)
        store_case_add(tx, job->id, definition, NULL, 0);
    store_log_line(tx, job->run, "queued %d cases for %s", cJSON_GetArraySize(cases), device);
    if (!cases)
        store_job_end(tx, job, "done", NULL);
}

/* False where the store fails. */
static bool build_run(stagehand *hand, const cJSON *order)
{
    const int64_t run = json_integer(order, "id", 0);
    if (!stagehand_take_up(hand, run))
        return true;
    kb_error err;
    bool is_commits_fault = false;
    run_plan *plan = build_and_plan(hand, order, &is_commits_fault, &err);
    if (!plan)
        return stagehand_fail(hand, run, err.message, is_commits_fault);
    run_output_flush(&hand->output);
    store_tx *tx = store_write(hand->svc->db);
    for (store_job job = {0}; (job = store_job_next_open(tx, run, job.id)).id;) {
        if (text_equal(job.stage, "build"))
            release_job(tx, &job, cases_for(plan, &job));
    }
    run_plan_free(plan);
    return stagehand_commit(hand, tx, run);
}

int64_t build_turn(stagehand *hand)
{
    const config_project *project = hand->home.project;
    store_tx *tx = store_read(hand->svc->db);
    const int64_t run = store_run_to_build(tx, project->name, project->keep_builds);
    cJSON *order = store_run_order(tx, run), *in_use = store_commits_in_use(tx, project->name);
    bool ok = stagehand_commit(hand, tx, 0);
    if (ok && order)
        json_append_string(in_use, json_string(order, "commit"));
    if (ok)
        builds_trim(&hand->home, in_use);
    ok = ok && (!order || build_run(hand, order));
    cJSON_Delete(in_use);
    cJSON_Delete(order);
    if (!ok)
        return STAGEHAND_RETRY_MS;
    return run ? 0 : WAKEUP_FOREVER;
}
