/* The wall clock around a call. There is no graph to capture, and caches are left as they are. */
#include <math.h>

#include "base/clock.h"
#include "runner/timer.h"

static const workload *timed;

static bool open_timer(const workload *work, const settings *how, outcome *out)
{
    (void)how;
    timed = work;
    timed->reset(timed->context);
    return timed->launch(timed->context, out);
}

static bool take(sample *samples, size_t count, batch_report *report, outcome *out)
{
    (void)report;
    for (size_t i = 0; i < count; i++) {
        timed->reset(timed->context);
        const int64_t start_ns = clock_monotonic_ns();
        const bool launched = timed->launch(timed->context, out);
        const double took_ns = (double)(clock_monotonic_ns() - start_ns);
        if (!launched || (timed->sampled && !timed->sampled(timed->context, out)))
            return false;
        samples[i] = (sample){.span_ns = took_ns, .busy_ns = took_ns};
    }
    return true;
}

static bool take_one(sample *taken, outcome *out)
{
    return take(taken, 1, NULL, out);
}

static void report(outcome *out)
{
    json_set_string(out->result, "timing", "wall");
    json_set_number(out->result, "host_ns", json_number(out->result, "median_ns", NAN));
    json_set_number(out->result, "host_ci_low_ns", json_number(out->result, "ci_low_ns", NAN));
    json_set_number(out->result, "host_ci_high_ns", json_number(out->result, "ci_high_ns", NAN));
}

/* The least step between two readings, which includes the cost of reading. */
static double tick_ns(void)
{
    static int64_t min_ns = INT64_MAX;
    for (int tries = min_ns == INT64_MAX ? 100 : 0; tries > 0; tries--) {
        const int64_t start_ns = clock_monotonic_ns();
        int64_t step_ns = 0;
        while (step_ns == 0)
            step_ns = clock_monotonic_ns() - start_ns;
        min_ns = step_ns < min_ns ? step_ns : min_ns;
    }
    return (double)min_ns;
}

static void close_timer(void)
{
    timed = NULL;
}

const timer host_timer = {
    .open = open_timer,
    .take = take,
    .take_one = take_one,
    .report = report,
    .tick_ns = tick_ns,
    .now_ns = clock_monotonic_ns,
    .close = close_timer,
    .largest_batch = TIMER_MAX_BATCH,
};
