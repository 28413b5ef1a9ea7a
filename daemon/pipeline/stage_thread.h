/* stage_thread.h: a thread that takes one project's runs through one stage before the device. It
 * sleeps until the queue or an alert changes, and what it starts is interrupted if its run is
 * cancelled. Private to this folder. */
#pragma once

#include <stdatomic.h>

#include "exec/project/builds.h"
#include "model/run.h"
#include "queue/run_output.h"
#include "service/service.h"
#include "store/runs/runs.h"
#include "util/wakeup.h"

typedef struct stage_thread stage_thread;

/* Does the stage's pending work, and gives how long to sleep: 0, a time, or WAKEUP_FOREVER. */
typedef int64_t stage_thread_turn(stage_thread *self);

struct stage_thread {
    const service *svc;
    project_home home;
    child_watch watch; /* logs to the run that it has taken up */
    run_output output;
    git_repo repo;
    int64_t next_poll_ns; /* for the turn's own use */
    int64_t last_run;     /* the newest that the turn has seen */
    int failed_polls;     /* in a row */
    hex_text refs_digest; /* of the branches and tags that it last stored */
    atomic_bool fetch_is_awaited;
    stage_thread_turn *turn;
    pthread_t thread;
    wakeup wake;
    pthread_mutex_t mutex; /* guards `run`, and orders interrupts with taking up a run */
    int64_t run;
};

enum { STAGE_THREAD_RETRY_MS = 2000 };

stage_thread *stage_thread_start(const service *svc, const config_project *project,
                                 stage_thread_turn *turn, kb_error *err);
void stage_thread_stop(stage_thread *self); /* and frees it; accepts NULL */

/* Sets the run that the next work is for, or 0 for none. False if that run has ended or the service
 * is stopping. */
bool stage_thread_take_up(stage_thread *self, int64_t run);

/* Where that side of the run is kept: in `home`, unless it is a patch. */
project_home stage_thread_home_of(const stage_thread *self, const store_run *run, run_side side);

/* Whether somebody has asked for a run since `last_run`, or for a fetch. Long work ends its turn
 * for that. */
bool stage_thread_should_yield(stage_thread *self);

typedef struct {
    const char *message;
    bool is_build_error; /* the commit is at fault, not the machine */
    run_side side;       /* with a build error: the side of a paired run, or SIDE_NONE */
    bool carry_over;     /* record the failure in the series of the suite's earlier cases */
} stage_failure;

/* Fails the run's jobs, unless the cause was an interrupt. False where the store fails. */
bool stage_thread_fail(stage_thread *self, int64_t run, stage_failure failure);

/* Ends the transaction and announces the run, unless that is 0. A failure is logged. */
bool stage_thread_commit(stage_thread *self, store_tx *tx, int64_t run);

int64_t checkout_turn(stage_thread *self); /* fetches, follows branches and finds runs' commits */
int64_t build_turn(stage_thread *self);    /* builds, and expands the suite */
int64_t bisect_turn(stage_thread *self);   /* confirms and bisects regressions */
