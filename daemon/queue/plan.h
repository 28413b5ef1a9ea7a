/* plan.h: turns a request into jobs and their cases. Planning is the slow half of queueing a run,
 * so it happens before the store's writer is taken. */
#pragma once

#include "exec/repeat.h"
#include "model/run_request.h"
#include "service/service.h"
#include "suite/suite.h"

typedef struct {
    device_choice where;
    cJSON *cases; /* NULL for a git project, until its commit is built */
} planned_job;

typedef struct {
    planned_job *jobs; /* at least one, and none with an empty list of cases */
    size_t job_count;
    int64_t seed; /* of the run's checks */
} run_plan;

/* `request` has passed run_request_check(). The suite's file is read again each time. */
run_plan *run_plan_new(const service *svc, const run_request *request, kb_error *err);
/* The same, to check on the inputs of an earlier run and not on new ones. */
run_plan *run_plan_with_seed(const service *svc, const run_request *request, int64_t seed,
                             kb_error *err);
/* The same for a suite that is already loaded, such as a git project's after its build. */
run_plan *run_plan_for_suite(const service *svc, const suite *s, const run_request *request,
                             const repeat_origin *origin, kb_error *err);

/* Drops the cases whose case_pairing_key() is not in the array `keys`, and the jobs left with none,
 * which may be all. Does nothing where either is NULL, or for jobs that have no cases yet. */
void run_plan_keep_only(run_plan *plan, const cJSON *keys);

/* Says in the run's log, if the plan has a `script`, what becomes of the script's own
 * measurements. */
void run_plan_log_takeover(store_tx *tx, int64_t run, const run_plan *plan);

void run_plan_free(run_plan *plan); /* accepts NULL */
