/* The CUPTI timer. A sample is: rest, reset the tensors, flush L2, a marker, the impl, a marker. */
#include <stdlib.h>

#include "base/clock.h"
#include "runner/cuda/capture.h"
#include "runner/cuda/code.h"
#include "runner/cuda/tracing.h"
#include "runner/host_cost.h"
#include "runner/kernel_times.h"

/* On an H200, CUPTI adds 60 ns more to the later samples of a longer batch. */
#define MAX_BATCH 20

/* Idling for this many times a sample's length keeps the mean power under the cap. */
#define REST_FACTOR 1.5F
#define MAX_REST_NS 200000000

/* At a sustained pace, untimed launches come before each sample for at least this long, so that
 * flushes and the CPU's work are a small part of the load. */
#define MIN_SUSTAINED_LOAD_NS 4e6

#define MIN_HOLD_TIMEOUT_NS 10e6
#define HOLD_TRIES 2 /* one can time out for a first use, or because the CPU was taken away */

/* How far the markers may be from the first and last record. */
#define HELD_SLACK_NS 12e3
#define UNHELD_SLACK_NS 60e3
#define UNHELD_SLACK_SHARE 0.03
#define UNORDERED_SLACK_NS 150e3 /* JAX ends each call with a function on a thread of the CPU */

/* A call that waits for the GPU lasts at least as long as its kernels. It is bound by the CPU if
 * it lasts this many times longer. */
#define BLOCKING_CPU_BOUND_RATIO 1.25

#define MIN_HOST_CALLS 6 /* what a 95% interval takes */
#define HOST_TIME_NS 5e6

#define STREAMING_TRIES 4

static struct {
    const workload *work;
    settings how;
    captured_graph graph;
    size_t last_slot;                 /* in gpu.stamps */
    double call_ns, call_and_work_ns; /* as the warm-up saw them */

    bool hold_works;
    int hold_failures;
    bool unordered;
    bool no_retakes;    /* a retaken sample would not be the first launch on its input */
    sample timed_out;   /* the last sample whose hold did */
    bool skips_tracing; /* the time comes from the markers, and tracing would inflate it */
    double traced_busy_ns;

    activity_list records; /* the impl's, of the last batch */
    activity_summary batch;
    size_t batch_count;
    double batch_calls_ns[MAX_BATCH];

    kernel_times kernels;
    host_cost calls;
    double last_span_ns;
} self;

static bool finish(outcome *out)
{
    kb_error err;
    return gpu_finish(&err) || outcome_error(out, "cuda_error", "%s", err.message);
}

/* The call waits for the GPU, or queues more than the driver can hold. */
static bool call_blocks(void)
{
    return self.hold_failures == HOLD_TRIES;
}

static bool is_held(void)
{
    return !call_blocks() && !self.unordered;
}

static bool launch(outcome *out)
{
    if (!self.graph.executable)
        return self.work->launch(self.work->context, out);
    gpu_note(cudaGraphLaunch(self.graph.executable, gpu.stream));
    return true;
}

static bool timed_launch(double *call_ns, outcome *out)
{
    const int64_t start_ns = clock_monotonic_ns();
    const bool launched = launch(out);
    *call_ns = (double)(clock_monotonic_ns() - start_ns);
    return launched;
}

static bool launch_held(marker_stamps *stamps, double *call_ns, outcome *out)
{
    const stream_hold hold = {.released = gpu.released,
                              .ticket = *gpu.released + 1,
                              .timeout_ns = (uint64_t)(MIN_HOLD_TIMEOUT_NS + 2 * self.call_ns)};
    launch_begin_marker(stamps, hold, gpu.stream);
    const bool launched = timed_launch(call_ns, out);
    launch_end_marker(stamps, gpu.stream);
    *gpu.released = hold.ticket;
    return launched;
}

/* The GPU is idle when the call begins, so the span has all of the CPU's gaps, and not a share
 * that depends on how far ahead the CPU was. Work on other streams ends before the end marker. */
static bool launch_unheld(marker_stamps *stamps, double *call_ns, outcome *out)
{
    launch_begin_marker(stamps, (stream_hold){0}, gpu.stream);
    gpu_note(cudaDeviceSynchronize());
    const bool launched = timed_launch(call_ns, out);
    gpu_note(cudaDeviceSynchronize());
    launch_end_marker(stamps, gpu.stream);
    return launched;
}

static void rest(void)
{
    launch_rest(&gpu.stamps[self.last_slot], REST_FACTOR, MAX_REST_NS, gpu.stream);
}

static bool fetch_stamps(marker_stamps *stamps, size_t count, outcome *out)
{
    cuda_backend.copy(stamps, gpu.stamps, (int64_t)(count * sizeof *stamps));
    return finish(out);
}

static double elapsed_ns(const marker_stamps *stamps)
{
    return (double)(stamps->end_ns - stamps->begin_ns);
}

static bool warm_up_once(outcome *out)
{
    marker_stamps stamps;
    self.work->reset(self.work->context);
    if (!launch_unheld(gpu.stamps, &self.call_ns, out) || !fetch_stamps(&stamps, 1, out))
        return false;
    self.call_and_work_ns = elapsed_ns(&stamps);
    return true;
}

/* The samples of a graph do not call the impl, so its cost to the CPU is measured before the
 * capture. A cost that is small beside the GPU's time is not worth many launches. */
static bool measure_calls(outcome *out)
{
    const int64_t start_ns = clock_monotonic_ns();
    host_cost_add(&self.calls, self.call_ns);
    while (!host_cost_is_precise(&self.calls) && self.calls.count < HOST_COST_MAX_CALLS) {
        const bool matters = 4 * host_cost_median_ns(&self.calls) > self.call_and_work_ns;
        const double budget_ns = fmin(self.how.sample_time_ns, HOST_TIME_NS * (matters ? 10 : 1));
        if (self.calls.count >= (matters ? MIN_HOST_CALLS : MIN_HOST_CALLS / 2) &&
            (double)(clock_monotonic_ns() - start_ns) > budget_ns)
            break;
        rest();
        if (!warm_up_once(out))
            return false;
        host_cost_add(&self.calls, self.call_ns);
    }
    return true;
}

static bool open_timer(const workload *work, const settings *how, outcome *out)
{
    self.work = work;
    self.how = *how;
    work->reset(work->context);
    /* The first launch loads code and may compile. */
    if (!finish(out) || !code_watch(work, out) || !finish(out) || !warm_up_once(out))
        return false;
    if (how->graph && !(measure_calls(out) && capture_graph(work, &self.graph, out)))
        return false;
    self.how.graph = self.graph.executable != NULL;
    /* The last case's checks, or a tuner, may have run into the power cap. */
    if (!how->sustained)
        launch_await_clock(gpu.stream);
    return true;
}

/* Hopper sets some aside by default, and a load with evict_last can use it. */
static bool l2_can_keep_lines(void)
{
    size_t set_aside_bytes = 0;
    if (cudaDeviceGetLimit(&set_aside_bytes, cudaLimitPersistingL2CacheSize) != cudaSuccess)
        cudaGetLastError();
    return set_aside_bytes > 0;
}

static void flush_cache(bool persisting)
{
    if (self.how.cache == CACHE_WARM)
        return;
    if (persisting) { /* Such lines survive any amount of traffic. */
        gpu_note(cudaStreamSynchronize(gpu.stream));
        gpu_note(cudaCtxResetPersistingL2Cache());
    }
    if (self.how.cache == CACHE_COLD)
        launch_read_all(gpu.flush_buffer, gpu.flush_bytes, gpu.stream);
    else
        gpu_note(cudaMemsetAsync(gpu.flush_buffer, 0, (size_t)gpu.flush_bytes, gpu.stream));
}

static bool keep_loaded(outcome *out)
{
    const int launches = (int)(MIN_SUSTAINED_LOAD_NS / self.call_and_work_ns);
    for (int i = 0; i < launches; i++) {
        self.work->reset(self.work->context);
        if (!launch(out))
            return false;
    }
    return true;
}

static bool enqueue_sample(size_t slot, bool persisting, outcome *out)
{
    if (!self.how.sustained)
        rest();
    else if (!keep_loaded(out))
        return false;
    self.work->reset(self.work->context);
    flush_cache(persisting);
    self.last_slot = slot;
    return (is_held() ? launch_held : launch_unheld)(&gpu.stamps[slot], &self.batch_calls_ns[slot],
                                                     out) &&
           (!self.work->sampled || self.work->sampled(self.work->context, out));
}

static bool run_batch(sample *samples, marker_stamps *stamps, size_t count, batch_report *report,
                      outcome *out)
{
    if (!finish(out))
        return false;
    tracing_collect(&self.records); /* Those of checks and warm-up. */
    const bool persisting = l2_can_keep_lines();
    if (self.skips_tracing)
        tracing_pause(true);
    bool queued = true;
    for (size_t i = 0; queued && i < count; i++)
        queued = enqueue_sample(i, persisting, out);
    /* Most reasons show only under load, and a long batch can begin to throttle late. */
    const bool running = cudaStreamQuery(gpu.stream) == cudaErrorNotReady;
    report->throttle_reasons = running ? nvml_throttle_reasons(gpu.nvml) : 0;
    const bool ran = queued && fetch_stamps(stamps, count, out);
    if (self.skips_tracing)
        tracing_pause(false);
    if (!ran)
        return false;
    report->throttle_reasons |= nvml_throttle_reasons(gpu.nvml);
    tracing_collect(&self.records);
    self.batch = activity_to_samples(&self.records, self.graph.kernel_count, samples, count);
    self.batch_count = count;
    return true;
}

/* Whether the batch suggests that the impl cannot be timed with its stream blocked. */
static bool must_retake(const sample *first, const marker_stamps *stamps)
{
    if (!is_held())
        return false;
    if (!self.hold_works && stamps->hold_timed_out) {
        self.hold_failures++;
        self.timed_out = *first;
        return true;
    }
    if (self.hold_works && self.no_retakes)
        return false;
    self.hold_works = true;
    self.unordered = self.batch.unordered;
    return self.unordered;
}

/* A call that synchronises may spend long on the CPU before its first launch. That lead is known to
 * be CPU time if, in a sample that blocked the stream, GPU work began as soon as the stream was
 * released. GPU work that this sample lacks may have run untraced during the lead, so it is
 * subtracted. */
static double cpu_lead_ns(const sample *measured)
{
    const sample *held = &self.timed_out;
    if (!call_blocks() || held->busy_ns == 0 || held->lead_ns > HELD_SLACK_NS)
        return 0;
    return fmax(0, measured->lead_ns - fmax(0, held->busy_ns - measured->busy_ns));
}

static double slack_ns(const sample *measured, size_t slot)
{
    if (is_held())
        return HELD_SLACK_NS;
    if (call_blocks())
        return fmax(UNHELD_SLACK_NS, UNHELD_SLACK_SHARE * measured->span_ns);
    /* Time in a call that does not wait for the GPU is the CPU's own. */
    return UNORDERED_SLACK_NS + self.batch_calls_ns[slot];
}

static void keep_kernels(void)
{
    const size_t *first = self.batch.first;
    for (size_t i = 0; i < self.batch_count && !self.batch.incomplete; i++)
        kernel_times_add(&self.kernels, self.records.items + first[i], first[i + 1] - first[i]);
}

/* Tracing adds microseconds to each iteration of a graph's loop, and the time between the markers
 * would include them. */
static bool stops_tracing(const sample *samples, size_t count)
{
    bool all_untraced = !self.skips_tracing && !self.batch.incomplete && count > 1;
    for (size_t i = 0; i < count; i++)
        all_untraced &= samples[i].untraced;
    if (!all_untraced)
        return false;
    keep_kernels();
    self.traced_busy_ns = samples[0].busy_ns;
    self.skips_tracing = true;
    return true;
}

static bool take(sample *samples, size_t count, batch_report *report, outcome *out)
{
    marker_stamps stamps[MAX_BATCH];
    do {
        if (!run_batch(samples, stamps, count, report, out))
            return false;
    } while (must_retake(&samples[0], &stamps[0]));

    bool idle = !self.batch.incomplete && self.records.count == 0 && !self.kernels.launches;
    for (size_t i = 0; i < count; i++) {
        const double slack = slack_ns(&samples[i], i);
        idle &= elapsed_ns(&stamps[i]) <= slack;
        activity_reconcile(&samples[i], elapsed_ns(&stamps[i]) - cpu_lead_ns(&samples[i]), slack);
        if (self.skips_tracing)
            samples[i].busy_ns = self.traced_busy_ns;
    }
    if (!idle && is_held() && stops_tracing(samples, count))
        return take(samples, count, report, out);
    self.last_span_ns = samples[count - 1].span_ns;
    report->incomplete = self.batch.incomplete && !self.skips_tracing;
    report->spoiled = idle ? "the impl launched no kernel, copy or memset" : NULL;
    return true;
}

static bool take_one(sample *taken, outcome *out)
{
    self.how.sustained = false;
    self.no_retakes = true;
    launch_await_clock(gpu.stream); /* A reference may have run into the power cap. */
    const bool ok = take(taken, 1, &(batch_report){0}, out);
    taken->unheld = !is_held();
    return ok;
}

static device_busy busy(void)
{
    activity_list records = {0};
    device_busy sums = {0};
    tracing_collect(&records);
    for (const activity *each = records.items; each < records.items + records.count; each++)
        if (each->end_ns > each->start_ns && each->start_ns > 0)
            *(each->kind == ACTIVITY_MEMCPY || each->kind == ACTIVITY_MEMSET ? &sums.copies_ns
                                                                             : &sums.kernels_ns) +=
                (double)(each->end_ns - each->start_ns);
    free(records.items);
    return sums;
}

static double streaming_ns(int64_t read_bytes, int64_t written_bytes)
{
    const bool is_cold = self.how.cache != CACHE_WARM;
    void *buffer = is_cold ? cuda_backend.allocate(read_bytes + written_bytes + 16) : NULL;
    if (!buffer)
        return 0;
    double least_ns = INFINITY;
    for (int i = 0; i < STREAMING_TRIES; i++) {
        flush_cache(false);
        gpu_note(cudaStreamSynchronize(gpu.stream));
        busy();
        launch_stream_through(buffer, read_bytes, written_bytes, gpu.stream);
        gpu_note(cudaStreamSynchronize(gpu.stream));
        least_ns = fmin(least_ns, busy().kernels_ns);
    }
    cuda_backend.release(buffer);
    return least_ns;
}

static void keep(void)
{
    keep_kernels();
    for (size_t i = 0; i < self.batch_count && !self.how.graph; i++)
        host_cost_add(&self.calls, self.batch_calls_ns[i]);
}

static bool wants_more(void)
{
    return !self.how.graph && host_cost_median_ns(&self.calls) > self.last_span_ns &&
           !host_cost_is_precise(&self.calls);
}

static void set_if_read(cJSON *result, const char *key, double reading)
{
    if (reading >= 0)
        json_set_number(json_object_at(result, "conditions"), key, reading);
}

static void report(outcome *out)
{
    cJSON *result = out->result;
    set_if_read(result, "sm_clock_mhz", nvml_sm_clock_mhz(gpu.nvml));
    set_if_read(result, "memory_clock_mhz", nvml_memory_clock_mhz(gpu.nvml));
    set_if_read(result, "power_w", nvml_power_w(gpu.nvml));
    set_if_read(result, "temperature_c", nvml_temperature_c(gpu.nvml));
    json_set_format(result, "timing", "cupti-%s%s%s", settings_cache_name(self.how.cache),
                    self.how.graph ? "-graph" : "", self.how.sustained ? "-sustained" : "");
    const double gpu_ns = call_blocks()
                              ? BLOCKING_CPU_BOUND_RATIO * json_number(result, "busy_ns", NAN)
                              : json_number(result, "median_ns", NAN);
    host_cost_report(&self.calls, gpu_ns, out);
    if (call_blocks())
        json_set_bool(result, "synchronizes", true);
    code_identify(self.kernels.launches, self.kernels.launch_count);
    kernel_times_report(&self.kernels, out);
    out->restart |= self.skips_tracing; /* See tracing.h. */
    if (self.graph.fallback)
        outcome_flag(out, "graph_fallback", "%s", self.graph.fallback);
    if (self.unordered)
        outcome_flag(
            out, "unordered_streams",
            "some work ran on a stream that is not ordered with the given one, so the span "
            "includes the CPU's gaps between launches");
}

static double tick_ns(void)
{
    return gpu.tick_ns;
}

static void close_timer(void)
{
    if (self.graph.executable)
        cudaGraphExecDestroy(self.graph.executable);
    if (l2_can_keep_lines())
        cudaCtxResetPersistingL2Cache();
    free(self.records.items);
    kernel_times_release(&self.kernels);
    memset(&self, 0, sizeof self);
}

const timer cupti_timer = {
    .open = open_timer,
    .take = take,
    .take_one = take_one,
    .busy = busy,
    .streaming_ns = streaming_ns,
    .keep = keep,
    .wants_more = wants_more,
    .report = report,
    .tick_ns = tick_ns,
    .now_ns = clock_monotonic_ns,
    .close = close_timer,
    .largest_batch = MAX_BATCH,
    .has_pace = true,
};
