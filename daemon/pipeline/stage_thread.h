/* stage_thread.h: a thread that takes one project's runs through one stage before the device. It
 * sleeps until the queue or an alert changes, and what it starts is interrupted if its run is
 * cancelled. Private to this folder. */
#pragma once

#include "exec/builds.h"
#include "queue/run_output.h"
#include "service/service.h"
#include "util/wakeup.h"

typedef struct stagehand stagehand;

/* Does what there is to do, and gives how long to sleep: 0, a time, or WAKEUP_FOREVER. */
typedef int64_t stagehand_turn(stagehand *hand);

struct stagehand {
    const service *svc;
    project_home home;
    child_watch watch; /* logs to the run that it has taken up */
    run_output output;
    git_repo repo;
    int64_t next_poll_ns; /* for the turn's own use */
    int failed_polls;     /* in a row */
    stagehand_turn *turn;
    pthread_t thread;
    wakeup wake;
    pthread_mutex_t mutex; /* guards `run`, and orders interrupts with taking up a run */
    int64_t run;
};

enum { STAGEHAND_RETRY_MS = 2000 };

stagehand *stagehand_start(const service *svc, const config_project *project, stagehand_turn *turn,
                           kb_error *err);
void stagehand_stop(stagehand *hand); /* and frees it; accepts NULL */

/* Says which run the next work is for, or 0 for none. False if that run has ended or the service
 * is stopping. */
bool stagehand_take_up(stagehand *hand, int64_t run);

typedef struct {
    const char *message;
    bool is_build_error;      /* the commit's own; otherwise the run could not run */
    const char *unbuilt_side; /* of a paired run with a build error: "head" or "base" */
    bool carry_over; /* each job first gets its suite's earlier cases, so that their series show it
                      */
} stage_failure;

/* Fails the run's jobs, unless the cause was an interrupt. False where the store fails. */
bool stagehand_fail(stagehand *hand, int64_t run, stage_failure failure);

/* Ends the transaction and announces the run, unless that is 0. A failure is logged. */
bool stagehand_commit(stagehand *hand, store_tx *tx, int64_t run);

int64_t checkout_turn(stagehand *hand);    /* fetches, follows branches and finds runs' commits */
int64_t build_turn(stagehand *hand);       /* builds, and expands the suite */
int64_t investigate_turn(stagehand *hand); /* confirms and bisects regressions */
