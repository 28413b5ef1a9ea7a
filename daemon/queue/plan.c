#include "queue/plan.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/seed.h"
#include "store/runs/run_log.h"
#include "suite/case.h"
#include "suite/folder.h"
#include "util/names.h"
#include "util/paths.h"

/* A job for each device that the request names, with no cases yet. */
static run_plan *choose_devices(const service *svc, const run_request *request, int64_t seed,
                                kb_error *err)
{
    size_t count = 0;
    device_choice *choices = device_select(svc->devices, request->device, &count, err);
    if (!choices)
        return NULL;
    run_plan *plan = alloc_zeroed(1, sizeof *plan);
    plan->seed = seed;
    plan->jobs = alloc_zeroed(count, sizeof *plan->jobs);
    for (; plan->job_count < count; plan->job_count++)
        plan->jobs[plan->job_count].where = choices[plan->job_count];
    free(choices);
    return plan;
}

/* Drops the jobs that get no case. */
static bool add_cases(run_plan *plan, const suite *s, const char *filter,
                      const repeat_origin *origin, kb_error *err)
{
    const size_t chosen = plan->job_count;
    plan->job_count = 0;
    for (size_t i = 0; i < chosen; i++) {
        const device_choice where = plan->jobs[i].where;
        const device_info *dev = where.device;
        const suite_target target = {.kind = dev->kind, .id = dev->id, .model = dev->model};
        cJSON *cases = suite_expand(s, &target, filter, err);
        if (!cases)
            return false;
        repeat_add_commands(cases, origin, dev);
        if (cases->child)
            plan->jobs[plan->job_count++] = (planned_job){where, cases};
        else
            cJSON_Delete(cases);
    }
    if (plan->job_count > 0)
        return true;
    if (filter)
        return error_set(err, ERROR_INVALID,
                         "no case of the suite \"%s\" matches the filter \"%s\"", suite_name(s),
                         filter);
    return error_set(err, ERROR_INVALID, "the suite \"%s\" has no case for the chosen devices",
                     suite_name(s));
}

run_plan *run_plan_for_suite(const service *svc, const suite *s, const run_request *request,
                             const repeat_origin *origin, kb_error *err)
{
    run_plan *plan = choose_devices(svc, request, origin->seed, err);
    if (!plan || add_cases(plan, s, request->filter, origin, err))
        return plan;
    run_plan_free(plan);
    return NULL;
}

/* A request that names no project looks among the built-in suites alone. */
static void advise_naming_a_project(const config_projects *projects, kb_error *err)
{
    const char *only = config_only_git_project(projects);
    if (projects->count > 1)
        error_advise(err, "for a project's suite, add --project %s (`project` in the API)",
                     only ? only : "NAME");
    else
        error_advise(err, "for a suite of your own, list its repository under \"projects\" in the "
                          "service's configuration and add --project NAME");
}

static run_plan *plan_builtin(const service *svc, const run_request *request, int64_t seed,
                              kb_error *err)
{
    const char *name = request->suite;
    suite *s = suite_folder_find(svc->suites_folder, name, svc->operators, err);
    if (!s && err->kind == ERROR_NOT_FOUND)
        advise_naming_a_project(&svc->cfg->projects, err);
    if (!s || !suite_find_scripts(s, svc->suites_folder, err)) {
        suite_free(s);
        return NULL;
    }
    char *shipped = paths_share("suites"), *absolute = realpath(svc->suites_folder, NULL);
    const char *const suites_option[] = {"--suites", absolute, NULL};
    const repeat_origin origin = {
        .suite = name,
        .cfg = svc->cfg,
        .seed = seed,
        .own_seeds = true,
        .options = absolute && !text_equal(shipped, svc->suites_folder) ? suites_option : NULL};
    run_plan *plan = run_plan_for_suite(svc, s, request, &origin, err);
    free(absolute);
    free(shipped);
    suite_free(s);
    return plan;
}

run_plan *run_plan_new(const service *svc, const run_request *request, kb_error *err)
{
    return run_plan_with_seed(svc, request, seed_new(), err);
}

run_plan *run_plan_with_seed(const service *svc, const run_request *request, int64_t seed,
                             kb_error *err)
{
    if (request->builtin && request->paired) {
        error_set(err, ERROR_INVALID,
                  "base: name a git project; the built-in operators exist at one commit only");
        return NULL;
    }
    if (request->builtin)
        return plan_builtin(svc, request, seed, err);
    if (!config_project_find(&svc->cfg->projects, request->project, err)) {
        error_advise(err, "a service runs only the \"projects\" of its configuration");
        return NULL;
    }
    if (name_check(request->suite, err))
        return choose_devices(svc, request, seed, err);
    error_prefix(err, "suite");
    return NULL;
}

static void keep_cases(const planned_job *job, const case_selection *wanted)
{
    for (cJSON *definition = job->cases->child, *next; definition; definition = next) {
        next = definition->next;
        const cJSON *calls;
        if (!case_is_selected(wanted, definition, job->where.device->kind, &calls))
            cJSON_Delete(cJSON_DetachItemViaPointer(job->cases, definition));
        else if (calls)
            json_set(definition, "only_calls", json_copy(calls));
    }
}

void run_plan_keep_only(run_plan *plan, const cJSON *keys)
{
    if (!plan || !keys)
        return;
    case_selection wanted = case_selection_read(keys);
    const size_t planned = plan->job_count;
    plan->job_count = 0;
    for (size_t i = 0; i < planned; i++) {
        const planned_job job = plan->jobs[i];
        if (job.cases)
            keep_cases(&job, &wanted);
        if (job.cases && !job.cases->child)
            cJSON_Delete(job.cases);
        else
            plan->jobs[plan->job_count++] = job;
    }
    case_selection_free(&wanted);
}

void run_plan_log_takeover(store_tx *tx, int64_t run, const run_plan *plan)
{
    bool takes_over = false;
    for (size_t i = 0; plan && i < plan->job_count; i++)
        takes_over |= cases_take_over_timers(plan->jobs[i].cases);
    if (takes_over)
        store_log_line(tx, run, CASE_TAKEOVER_NOTICE);
}

void run_plan_free(run_plan *plan)
{
    if (!plan)
        return;
    for (size_t i = 0; i < plan->job_count; i++)
        cJSON_Delete(plan->jobs[i].cases);
    free(plan->jobs);
    free(plan);
}
