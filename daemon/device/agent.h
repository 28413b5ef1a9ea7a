/* agent.h: a running `kbenchd agent` on another machine, which describes that machine when it
 * starts and whenever it is asked. It ends with its input, so it cannot outlive us. */
#pragma once

#include "base/json.h"
#include "util/child_run.h"

/* Start from {0}. One thread uses it. */
typedef struct {
    child_process child;
    bool started;
    cJSON *report; /* its latest; NULL before the first */
    text_buffer output, complaints;
} agent;

/* Waits for its first report, without end where `timeout_s` is 0, and refuses another version.
 * Call agent_stop() either way. */
bool agent_start(agent *far, const child_options *how, double timeout_s, const child_watch *watch,
                 kb_error *err);

/* Asks for a new report. After a failure it can only be stopped. */
bool agent_ask(agent *far, const child_watch *watch, kb_error *err);

bool agent_has_ended(const agent *far);

void agent_stop(agent *far);
