/* jobs.h: the durable queue: jobs and their cases. A function that changes a job's state also
 * updates the state of the job's run. */
#pragma once

#include "model/case.h"
#include "model/run.h"
#include "store/store.h"

typedef struct {
    int64_t run;
    job_stage stage;
    int priority;
    const char *device; /* the model */
    const char *device_kind;
    const char *target_device_id; /* NULL for any device of that model */
} store_new_job;

int64_t store_job_add(store_tx *tx, const store_new_job *job);

/* Cases are taken in the order they were added. Outside a paired run, give SIDE_NONE and 0. */
void store_case_add(store_tx *tx, int64_t job, const cJSON *definition, run_side side, int attempt);

/* The fields of a job that the queue decides on. An `id` of 0 means none. */
typedef struct {
    int64_t id, run;
    int priority;
    bool ended;
    int64_t cases, cases_done;
    run_purpose purpose; /* of its run */
    job_stage stage;
    char device[128], device_kind[16], target_device_id[96];
} store_job;

store_job store_job_get(store_tx *tx, int64_t id);

int64_t store_job_queued_time_ms(store_tx *tx, const store_job *job);

/* The queued job that this device would take next: the highest priority, then the oldest.
 * With a NULL model, only jobs that name the device count. */
store_job store_job_next_for(store_tx *tx, const char *device_id, const char *model,
                             bool history_only);

/* The first job after `after_id` that has not ended, within `run` unless that is 0. */
store_job store_job_next_open(store_tx *tx, int64_t run, int64_t after_id);

/* These do nothing to a job that has ended, since it may have been cancelled meanwhile. */
void store_job_start(store_tx *tx, const store_job *job, const char *device_id);
void store_job_set_stage(store_tx *tx, const store_job *job, job_stage stage);
void store_run_move_jobs(store_tx *tx, int64_t run, job_stage from, job_stage to);
void store_job_requeue(store_tx *tx, const store_job *job);
void store_job_end(store_tx *tx, const store_job *job, run_state state, const char *message);

/* A case that has no result yet. An `id` of 0 means none.  */
typedef struct {
    int64_t id;
    run_side side;
    int attempt;
    bench_case definition;
} store_case;

store_case store_case_next(store_tx *tx, int64_t job); /* needs store_case_free() */
void store_case_free(const store_case *pending);

/* Stores the case's result and gives its id; or gives 0 if the case already has one. Any peak
 * memory is stored as a further case and result. */
int64_t store_case_finish(store_tx *tx, const store_job *job, const store_case *pending,
                          const cJSON *result);

int64_t store_queue_length(store_tx *tx);

/* Whether the job is queued for a device, and this one could take it. */
bool store_job_waits_for(store_tx *tx, int64_t job, const char *device_id, const char *model);

/* Whether the run has started, and all its jobs that have not ended are back in the queue. */
bool store_run_is_paused(store_tx *tx, int64_t run);

/* The run's cases that have no result yet; -1 unless a job is running and none is queued. */
int64_t store_run_cases_left(store_tx *tx, int64_t run);

typedef struct {
    int64_t run, job;    /* what the device is measuring; 0 while it is idle */
    int64_t queued_jobs; /* that it could take */
} store_activity;

store_activity store_device_activity(store_tx *tx, const char *device_id, const char *model);
