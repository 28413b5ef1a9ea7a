#include "pipeline/stage_thread.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "queue/cancel.h"
#include "queue/submit.h"
#include "store/runs/pairs.h"
#include "store/runs/projects.h"
#include "store/runs/runs.h"
#include "util/log.h"
#include "util/thread.h"

static void on_event(void *context, const service_event *event)
{
    stage_thread *self = context;
    if ((event->kinds & EVENT_FETCH_WANTED) && self->turn == checkout_turn &&
        (!event->project || text_equal(event->project, self->home.project->name)))
        self->fetch_is_awaited = true;
    wakeup_signal(&self->wake);
    pthread_mutex_lock(&self->mutex);
    if ((event->kinds & EVENT_RUN_CANCELLED) && event->run == self->run)
        eventfd_write(self->watch.interrupt_fd, 1);
    pthread_mutex_unlock(&self->mutex);
}

bool stage_thread_take_up(stage_thread *self, int64_t run)
{
    run_output_switch(&self->output, run);
    pthread_mutex_lock(&self->mutex);
    const bool going_on = !wakeup_stopped(&self->wake);
    self->run = run;
    if (going_on)
        eventfd_read(self->watch.interrupt_fd, &(eventfd_t){0});
    pthread_mutex_unlock(&self->mutex);
    if (!going_on || !run)
        return going_on;
    store_tx *tx = store_read(self->svc->db);
    const bool ended = store_run_has_ended(tx, run);
    store_end(tx, &(kb_error){0});
    return !ended;
}

project_home stage_thread_home_of(const stage_thread *self, const store_run *run, run_side side)
{
    return run->is_patch && side == SIDE_HEAD ? project_home_for_patch(&self->home, run->id)
                                              : self->home;
}

bool stage_thread_should_yield(stage_thread *self)
{
    store_tx *tx = store_read(self->svc->db);
    const bool requested = store_run_requested_since(tx, self->home.project->name, &self->last_run);
    store_end(tx, &(kb_error){0});
    return requested || self->fetch_is_awaited;
}

bool stage_thread_commit(stage_thread *self, store_tx *tx, int64_t run)
{
    kb_error err;
    if (!store_end(tx, &err)) {
        log_error("%s: %s; trying again", self->home.project->name, err.message);
        return false;
    }
    if (run)
        run_announce(self->svc, run);
    return true;
}

static void add_earlier_cases(store_tx *tx, const store_job *job)
{
    cJSON *cases = store_earlier_cases(tx, job, NULL), *definition;
    cJSON_ArrayForEach (definition, cases) {
        /* These commands name the earlier commit. */
        cJSON_DeleteItemFromObjectCaseSensitive(definition, "repeat_command");
        cJSON_DeleteItemFromObjectCaseSensitive(definition, "profile_command");
        store_case_add(tx, job->id, definition, SIDE_NONE, 0);
    }
    cJSON_Delete(cases);
}

bool stage_thread_fail(stage_thread *self, int64_t run, stage_failure failure)
{
    run_output_flush(&self->output);
    if (child_watch_interrupted(&self->watch, 0))
        return true;
    store_tx *tx = store_write(self->svc->db);
    for (store_job job = {0}; (job = store_job_next_open(tx, run, job.id)).id;) {
        if (failure.is_build_error && failure.side != SIDE_NONE)
            store_pair_set_unbuilt(tx, run, failure.side);
        if (failure.carry_over && job.cases == 0)
            add_earlier_cases(tx, &job);
        job_fail(tx, &job, failure.is_build_error ? REASON_BUILD : REASON_MACHINE, failure.message);
    }
    if (!stage_thread_commit(self, tx, run))
        return false;
    log_warning("run %" PRId64 " failed: %s", run, failure.message);
    events_publish(self->svc->events, (service_event){.kinds = EVENT_RESULT_STORED, .run = run});
    return true;
}

static void *work(void *context)
{
    stage_thread *self = context;
    while (stage_thread_take_up(self, 0)) {
        const int64_t sleep_ms = self->turn(self);
        if (sleep_ms != 0)
            wakeup_wait(&self->wake, sleep_ms);
    }
    return NULL;
}

static void destroy(stage_thread *self)
{
    events_forget(self->svc->events, self);
    close(self->watch.interrupt_fd);
    pthread_mutex_destroy(&self->mutex);
    wakeup_destroy(&self->wake);
    free(self);
}

stage_thread *stage_thread_start(const service *svc, const config_project *project,
                                 stage_thread_turn *turn, kb_error *err)
{
    stage_thread *self = alloc_zeroed(1, sizeof *self);
    self->svc = svc;
    self->turn = turn;
    self->home = project_home_of(project, svc->data_folder);
    self->output = (run_output){.db = svc->db};
    self->watch =
        (child_watch){eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), run_output_add_line, &self->output};
    self->repo = project_home_repo(&self->home, &self->watch);
    wakeup_init(&self->wake);
    pthread_mutex_init(&self->mutex, NULL);
    events_listen(svc->events,
                  EVENT_QUEUE_CHANGED | EVENT_RUN_CHANGED | EVENT_RUN_CANCELLED |
                      EVENT_ALERTS_CHANGED | EVENT_FETCH_WANTED,
                  on_event, self);
    if (thread_start(&self->thread, work, self, err))
        return self;
    destroy(self);
    return NULL;
}

void stage_thread_stop(stage_thread *self)
{
    if (!self)
        return;
    pthread_mutex_lock(&self->mutex);
    wakeup_stop(&self->wake);
    eventfd_write(self->watch.interrupt_fd, 1);
    pthread_mutex_unlock(&self->mutex);
    pthread_join(self->thread, NULL);
    destroy(self);
}
