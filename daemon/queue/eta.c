#include "queue/eta.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

enum { TRACKED_RUNS = 256, MIN_RESULTS = 3 };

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

/* The run's stretch, or else the one that has been quiet for longest. */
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
        /* A stretch begins with a result, which leaves out the time that a runner takes to start.
         */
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

static bool has_waiting_job(const cJSON *run)
{
    const cJSON *jobs = json_get(run, "jobs"), *job;
    cJSON_ArrayForEach (job, jobs) {
        if (text_equal(json_string(job, "state"), "queued"))
            return true;
    }
    return false;
}

void eta_estimate(eta_tracker *tracker, cJSON *run)
{
    if (!text_equal(json_string(run, "state"), "running") || has_waiting_job(run))
        return;
    const int64_t id = json_integer(run, "id", 0);
    pthread_mutex_lock(&tracker->mutex);
    const stretch s = *find_stretch(tracker, id);
    pthread_mutex_unlock(&tracker->mutex);
    if (s.run != id || s.results < MIN_RESULTS)
        return;
    const cJSON *progress = json_get(run, "progress");
    const double left = json_number(progress, "total", 0) - json_number(progress, "done", 0);
    /* Up to now, not to the last result: while a case hangs, the estimate grows. */
    const double case_s =
        (double)(clock_monotonic_ns() - s.first_ns) / 1e9 / (double)(s.results - 1);
    json_set_integer(run, "remaining_s", (int64_t)ceil(left * case_s));
}
