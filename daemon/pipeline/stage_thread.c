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
    stagehand *hand = context;
    wakeup_signal(&hand->wake);
    pthread_mutex_lock(&hand->mutex);
    if ((event->kinds & EVENT_RUN_CANCELLED) && event->run == hand->run)
        eventfd_write(hand->watch.interrupt_fd, 1);
    pthread_mutex_unlock(&hand->mutex);
}

bool stagehand_take_up(stagehand *hand, int64_t run)
{
    run_output_switch(&hand->output, run);
    pthread_mutex_lock(&hand->mutex);
    const bool going_on = !wakeup_stopped(&hand->wake);
    hand->run = run;
    if (going_on)
        eventfd_read(hand->watch.interrupt_fd, &(eventfd_t){0});
    pthread_mutex_unlock(&hand->mutex);
    if (!going_on || !run)
        return going_on;
    store_tx *tx = store_read(hand->svc->db);
    const bool ended = store_run_has_ended(tx, run);
    store_end(tx, &(kb_error){0});
    return !ended;
}

bool stagehand_commit(stagehand *hand, store_tx *tx, int64_t run)
{
    kb_error err;
    if (!store_end(tx, &err)) {
        log_error("%s: %s; trying again", hand->home.project->name, err.message);
        return false;
    }
    if (run)
        run_announce(hand->svc, run);
    return true;
}

static void add_earlier_cases(store_tx *tx, const store_job *job)
{
    cJSON *cases = store_earlier_cases(tx, job, NULL), *definition;
    cJSON_ArrayForEach (definition, cases) {
        /* They would repeat the earlier commit. */
        cJSON_DeleteItemFromObjectCaseSensitive(definition, "repeat_command");
        cJSON_DeleteItemFromObjectCaseSensitive(definition, "profile_command");
        store_case_add(tx, job->id, definition, NULL, 0);
    }
    cJSON_Delete(cases);
}

bool stagehand_fail(stagehand *hand, int64_t run, stage_failure failure)
{
    run_output_flush(&hand->output);
    if (child_watch_interrupted(&hand->watch, 0))
        return true;
    store_tx *tx = store_write(hand->svc->db);
    for (store_job job = {0}; (job = store_job_next_open(tx, run, job.id)).id;) {
        if (failure.unbuilt_side)
            store_pair_set_unbuilt(tx, run, failure.unbuilt_side);
        if (failure.carry_over && job.cases == 0)
            add_earlier_cases(tx, &job);
        job_fail(tx, &job, failure.is_build_error ? "build" : "machine", failure.message);
    }
    if (!stagehand_commit(hand, tx, run))
        return false;
    log_warning("run %" PRId64 " failed: %s", run, failure.message);
    events_publish(hand->svc->events, (service_event){.kinds = EVENT_RESULT_STORED, .run = run});
    return true;
}

static void *work(void *context)
{
    stagehand *hand = context;
    while (stagehand_take_up(hand, 0)) {
        const int64_t sleep_ms = hand->turn(hand);
        if (sleep_ms != 0)
            wakeup_wait(&hand->wake, sleep_ms);
    }
    return NULL;
}

static void destroy(stagehand *hand)
{
    events_forget(hand->svc->events, hand);
    close(hand->watch.interrupt_fd);
    pthread_mutex_destroy(&hand->mutex);
    wakeup_destroy(&hand->wake);
    free(hand);
}

stagehand *stagehand_start(const service *svc, const config_project *project, stagehand_turn *turn,
                           kb_error *err)
{
    stagehand *hand = alloc_zeroed(1, sizeof *hand);
    hand->svc = svc;
    hand->turn = turn;
    hand->home = project_home_of(project, svc->data_folder);
    hand->output = (run_output){.db = svc->db};
    hand->watch =
        (child_watch){eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), run_output_add_line, &hand->output};
    hand->repo = project_home_repo(&hand->home, &hand->watch);
    wakeup_init(&hand->wake);
    pthread_mutex_init(&hand->mutex, NULL);
    events_listen(svc->events,
                  EVENT_QUEUE_CHANGED | EVENT_RUN_CHANGED | EVENT_RUN_CANCELLED |
                      EVENT_ALERTS_CHANGED,
                  on_event, hand);
    if (thread_start(&hand->thread, work, hand, err))
        return hand;
    destroy(hand);
    return NULL;
}

void stagehand_stop(stagehand *hand)
{
    if (!hand)
        return;
    pthread_mutex_lock(&hand->mutex);
    wakeup_stop(&hand->wake);
    eventfd_write(hand->watch.interrupt_fd, 1);
    pthread_mutex_unlock(&hand->mutex);
    pthread_join(hand->thread, NULL);
    destroy(hand);
}
