/* plan.h: turns a request into jobs and their cases. Planning is the slow half of queueing a run,
 * so it happens before the store's writer is taken. */
#pragma once

#include "schedule/service.h"

typedef struct {
    device_choice where;
    cJSON *cases;
} planned_job;

typedef struct {
    planned_job *jobs; /* at least one, each with at least one case */
    size_t job_count;
} run_plan;

/* `request` has passed run_request_check(). The suite is read from its file anew. */
run_plan *run_plan_new(const service *svc, const cJSON *request, kb_error *err);
void run_plan_free(run_plan *plan); /* accepts NULL */
