/* agent.h: a running `kbenchd agent` on another machine, which describes that machine when it
 * starts and whenever it is asked. It exits when its stdin closes, so it cannot outlive us. */
#pragma once

#include "base/json.h"
#include "util/child_run.h"

typedef struct {
    const char *kind, *uuid, *model; /* NULL where not reported */
    int64_t total_bytes, processes;
} agent_device;

/* All zero before the first report. The strings belong to `json`; one not reported is NULL. */
typedef struct {
    const char *version, *commit;
    const char *node, *slurm_job;
    const char *lib, *share;      /* the folders of its installation */
    const char *directory, *path; /* its working folder and its PATH */
    const char *no_gpu;           /* why it has no usable GPU */
    agent_device *devices;
    size_t device_count;
    cJSON *json;
} agent_report;

/* Start from {0}. One thread uses it. */
typedef struct {
    child_process child;
    bool started;
    agent_report report; /* the latest */
    text_buffer output, errors;
} agent;

/* Waits for the first report, with no limit if `timeout_s` is 0. Refuses another version of kbenchd
 * and an incomplete report. Call agent_stop() even after a failure. */
bool agent_start(agent *far, const child_options *how, double timeout_s, const child_watch *watch,
                 kb_error *err);

/* Asks for a new report. After a failure it can only be stopped. */
bool agent_ask(agent *far, const child_watch *watch, kb_error *err);

bool agent_has_ended(const agent *far);

void agent_stop(agent *far);
