/* jobs.h: the durable queue: jobs and their cases. Whatever changes a job's state settles its
 * run's too. */
#pragma once

#include "store/store.h"

typedef struct {
    int64_t run;
    const char *stage; /* "build", or "measure" once it may take a device */
    int priority;
    const char *device; /* the model */
    const char *device_kind;
    const char *target_device_id; /* NULL for any device of that model */
} store_new_job;

int64_t store_job_add(store_tx *tx, const store_new_job *job);

/* Cases are taken in the order they were added. Only a paired run has a `side` and `attempt`. */
void store_case_add(store_tx *tx, int64_t job, const cJSON *definition, const char *side,
                    int attempt);

/* A job, as much as a worker needs of it. An `id` of 0 means none. */
typedef struct {
    int64_t id, run;
    int priority;
    bool ended;
    int64_t cases, cases_done;
    char purpose[16], stage[16], device[128], device_kind[16], target_device_id[96];
} store_job;

store_job store_job_get(store_tx *tx, int64_t id);

int64_t store_job_queued_time_ms(store_tx *tx, const store_job *job);

/* The queued job that this device would take next: the highest priority, then the oldest.
 * With a NULL model it takes only those that name it. `purpose` is its run's, or NULL for any. */
store_job store_job_next_for(store_tx *tx, const char *device_id, const char *model,
                             const char *purpose);

/* The first job after `after_id` that has not ended, within `run` unless that is 0. */
store_job store_job_next_open(store_tx *tx, int64_t run, int64_t after_id);

/* Each leaves alone a job that has ended, as one may have been cancelled meanwhile. */
void store_job_start(store_tx *tx, const store_job *job, const char *device_id);
void store_job_requeue(store_tx *tx, const store_job *job);
void store_job_end(store_tx *tx, const store_job *job, const char *state, const char *message);

/* A case that has no result yet. An `id` of 0 means none. The caller frees `definition`. */
typedef struct {
    int64_t id;
    char side[8];
    int attempt;
    cJSON *definition;
} store_case;

store_case store_case_next(store_tx *tx, int64_t job);

/* Stores the case's result and gives its id; or gives 0 if the case already has one. */
int64_t store_case_finish(store_tx *tx, const store_job *job, const store_case *pending,
                          const cJSON *result);

cJSON *store_job_list(store_tx *tx, int64_t run); /* as the API shows them */
int64_t store_queue_length(store_tx *tx);

/* `state` and `queue` of a device, and the `run` and `job` that it has. */
cJSON *store_device_activity(store_tx *tx, const char *device_id, const char *model);
