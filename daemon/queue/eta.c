#include "queue/eta.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "store/runs/jobs.h"

enum { TRACKED_RUNS = 256, MIN_RESULTS = 3 };

/* A run's results since one of its jobs last changed state. */
typedef struct {
    int64_t run;
    int64_t results;             /* in this stretch */
    int64_t first_ns, latest_ns; /* when they came */
} stretch;

struct eta_tracker {
    event_bus *events;
    pthread_mutex_t mutex;
    stretch stretches[TRACKED_RUNS];
};

/* The run's entry, or else the least recently updated one, for reuse. */
static stretch *find_stretch(eta_tracker *tracker, int64_t run)
{
    stretch *stalest = tracker->stretches;
    for (stretch *s = tracker->stretches; s < tracker->stretches + TRACKED_RUNS; s++) {
        if (s->run == run)
            return s;
        if (s->latest_ns < stalest->latest_ns)
            stalest = s;
    }
    return stalest;
}

static void on_event(void *context, const service_event *event)
{
    eta_tracker *tracker = context;
    const int64_t now_ns = clock_monotonic_ns();
    pthread_mutex_lock(&tracker->mutex);
    stretch *s = find_stretch(tracker, event->run);
    if (event->kinds & EVENT_RUN_CHANGED) {
        if (s->run == event->run)
            *s = (stretch){0};
    } else {
        /* Timing begins at the first result, to leave out the runner's start-up. */
        if (s->run != event->run)
            *s = (stretch){.run = event->run, .first_ns = now_ns};
        s->results++;
        s->latest_ns = now_ns;
    }
    pthread_mutex_unlock(&tracker->mutex);
}

eta_tracker *eta_new(event_bus *events)
{
    eta_tracker *tracker = alloc_zeroed(1, sizeof *tracker);
    tracker->events = events;
    pthread_mutex_init(&tracker->mutex, NULL);
    events_listen(events, EVENT_RUN_CHANGED | EVENT_RESULT_STORED, on_event, tracker);
    return tracker;
}

void eta_free(eta_tracker *tracker)
{
    if (!tracker)
        return;
    events_forget(tracker->events, tracker);
    pthread_mutex_destroy(&tracker->mutex);
    free(tracker);
}

int64_t eta_remaining_s(eta_tracker *tracker, store_tx *tx, int64_t run)
{
    pthread_mutex_lock(&tracker->mutex);
    const stretch s = *find_stretch(tracker, run);
    pthread_mutex_unlock(&tracker->mutex);
    if (s.run != run || s.results < MIN_RESULTS)
        return -1;
    const int64_t left = store_run_cases_left(tx, run);
    /* Up to now, not to the last result: while a case hangs, the estimate grows. */
    const double case_s =
        (double)(clock_monotonic_ns() - s.first_ns) / 1e9 / (double)(s.results - 1);
    return left < 0 ? -1 : (int64_t)ceil((double)left * case_s);
}
