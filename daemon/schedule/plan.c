#include "schedule/plan.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "suite/folder.h"

static bool plan_job(run_plan *plan, const suite *s, device_choice where, const char *filter,
                     kb_error *err)
{
    const device_info *dev = where.device;
    const suite_target target = {.kind = dev->kind, .id = dev->id, .model = dev->model};
    cJSON *cases = suite_expand(s, &target, filter, err);
    if (!cases)
        return false;
    if (cases->child)
        plan->jobs[plan->job_count++] = (planned_job){where, cases};
    else
        cJSON_Delete(cases);
    return true;
}

static bool plan_jobs(run_plan *plan, const service *svc, const suite *s, const cJSON *request,
                      kb_error *err)
{
    size_t count = 0;
    device_choice *choices = device_select(svc->devices, json_get(request, "device"), &count, err);
    if (!choices)
        return false;
    const char *filter = json_string(request, "filter");
    plan->jobs = alloc_zeroed(count, sizeof *plan->jobs);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = plan_job(plan, s, choices[i], filter, err);
    free(choices);
    if (!ok || plan->job_count > 0)
        return ok;
    if (filter)
        return error_set(err, ERROR_INVALID,
                         "no case of the suite \"%s\" matches the filter \"%s\"", suite_name(s),
                         filter);
    return error_set(err, ERROR_INVALID, "the suite \"%s\" has no case for the chosen devices",
                     suite_name(s));
}

run_plan *run_plan_new(const service *svc, const cJSON *request, kb_error *err)
{
    suite *s =
        suite_folder_find(svc->suites_folder, json_string(request, "suite"), svc->operators, err);
    if (!s)
        return NULL;
    run_plan *plan = alloc_zeroed(1, sizeof *plan);
    if (!plan_jobs(plan, svc, s, request, err)) {
        run_plan_free(plan);
        plan = NULL;
    }
    suite_free(s);
    return plan;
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
