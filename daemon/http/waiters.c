#include "http/waiters.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "util/thread.h"
#include "util/wakeup.h"

#define ALL_KINDS (~0u)

typedef struct {
    struct MHD_Connection *connection;
    unsigned event_kinds;
    int64_t deadline_ns;
} waiter;

struct waiters {
    event_bus *events;
    pthread_t timer;
    wakeup timer_wake;
    pthread_mutex_t mutex; /* guards the rest */
    uint64_t epoch;
    waiter items[WAITERS_MAX];
    size_t count;
};

/* Resumes those that wait for these kinds or whose time is up. Gives the time to the next deadline.
 */
static int64_t resume_due(waiters *all, unsigned event_kinds)
{
    const int64_t now_ns = clock_monotonic_ns();
    int64_t sleep_ms = WAKEUP_FOREVER;
    pthread_mutex_lock(&all->mutex);
    if (event_kinds && all->epoch)
        all->epoch++;
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++) {
        const waiter item = all->items[i];
        if ((item.event_kinds & event_kinds) || item.deadline_ns <= now_ns) {
            MHD_resume_connection(item.connection);
            continue;
        }
        all->items[kept++] = item;
        const int64_t left_ms = (item.deadline_ns - now_ns) / 1000000 + 1;
        if (sleep_ms == WAKEUP_FOREVER || left_ms < sleep_ms)
            sleep_ms = left_ms;
    }
    all->count = kept;
    pthread_mutex_unlock(&all->mutex);
    return sleep_ms;
}

static void on_event(void *context, const service_event *event)
{
    resume_due(context, event->kinds);
}

static void *keep_deadlines(void *context)
{
    waiters *all = context;
    while (wakeup_wait(&all->timer_wake, resume_due(all, 0)))
        continue;
    return NULL;
}

static void destroy(waiters *all)
{
    wakeup_destroy(&all->timer_wake);
    pthread_mutex_destroy(&all->mutex);
    free(all);
}

waiters *waiters_new(event_bus *events, kb_error *err)
{
    waiters *all = alloc_zeroed(1, sizeof *all);
    all->events = events;
    all->epoch = 1;
    pthread_mutex_init(&all->mutex, NULL);
    wakeup_init(&all->timer_wake);
    if (!thread_start(&all->timer, keep_deadlines, all, err)) {
        destroy(all);
        return NULL;
    }
    events_listen(events, ALL_KINDS, on_event, all);
    return all;
}

void waiters_close(waiters *all)
{
    pthread_mutex_lock(&all->mutex);
    all->epoch = 0;
    pthread_mutex_unlock(&all->mutex);
    resume_due(all, ALL_KINDS);
}

void waiters_free(waiters *all)
{
    if (!all)
        return;
    events_forget(all->events, all);
    wakeup_stop(&all->timer_wake);
    pthread_join(all->timer, NULL);
    destroy(all);
}

uint64_t waiters_epoch(waiters *all)
{
    pthread_mutex_lock(&all->mutex);
    const uint64_t epoch = all->epoch;
    pthread_mutex_unlock(&all->mutex);
    return epoch;
}

wait_outcome waiters_suspend(waiters *all, struct MHD_Connection *connection, uint64_t epoch,
                             unsigned event_kinds, int64_t deadline_ns)
{
    wait_outcome outcome = WAIT_SUSPENDED;
    pthread_mutex_lock(&all->mutex);
    if (all->epoch != epoch || all->epoch == 0) {
        outcome = WAIT_LOOK_AGAIN;
    } else if (all->count == WAITERS_MAX) {
        outcome = WAIT_FULL;
    } else {
        MHD_suspend_connection(connection);
        all->items[all->count++] = (waiter){connection, event_kinds, deadline_ns};
    }
    pthread_mutex_unlock(&all->mutex);
    wakeup_signal(&all->timer_wake);
    return outcome;
}
