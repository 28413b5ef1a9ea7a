/* The CUPTI timer. A sample is: reset the tensors, flush L2, a marker, the impl, a marker. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/order.h"
#include "runner/cuda/capture.h"
#include "runner/cuda/kernels.h"
#include "runner/cuda/tracing.h"

#define HOST_COST_CALLS 5
#define LONG_LAUNCH_NS 300000
#define HOLD_NS 10000
#define MAX_HOLD_NS 20e6
/* On an H200, CUPTI adds 60 ns more to the later samples of a longer batch. */
#define MAX_BATCH 20

static struct {
    const workload *work;
    settings how;
    captured_graph graph;
    double host_ns;
    bool unordered;

    activity_list batch; /* the impl's records of the last batch */
    size_t batch_per_sample;

    activity *launches; /* of the first sample kept */
    size_t launch_count;
    double *durations_ns; /* launch_count for each sample kept */
    size_t duration_count;
} self;

static bool finish(outcome *out)
{
    kb_error err;
    return gpu_finish(&err) || outcome_error(out, "cuda_error", "%s", err.message);
}

/* The first launch loads code and may compile. The next ones show what a call costs the CPU. */
static bool warm_up(outcome *out)
{
    const workload *work = self.work;
    double costs_ns[HOST_COST_CALLS + 1];
    size_t calls = 0;
    work->reset(work->context);
    if (!finish(out))
        return false;
    for (int64_t spent_ns = 0; calls <= HOST_COST_CALLS && spent_ns < LONG_LAUNCH_NS; calls++) {
        const int64_t start_ns = clock_monotonic_ns();
        if (!work->launch(work->context, out))
            return false;
        costs_ns[calls] = (double)(clock_monotonic_ns() - start_ns);
        if (!finish(out))
            return false;
        spent_ns += calls > 0 ? clock_monotonic_ns() - start_ns : 0;
    }
    self.host_ns = order_median(costs_ns + 1, calls - 1);
    return true;
}

static bool open_timer(const workload *work, const settings *how, outcome *out)
{
    self.work = work;
    self.how = *how;
    return warm_up(out) && (!how->graph || capture_graph(work, &self.graph, out));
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

static bool enqueue_sample(bool persisting, outcome *out)
{
    const workload *work = self.work;
    work->reset(work->context);
    flush_cache(persisting);
    if (self.how.graph) {
        launch_begin_marker(0, gpu.stream); /* A graph arrives whole. */
        gpu_note(cudaGraphLaunch(self.graph.executable, gpu.stream));
    } else {
        const double hold_ns = self.unordered ? 0 : fmin(2 * self.host_ns, MAX_HOLD_NS);
        launch_begin_marker(HOLD_NS + (int64_t)hold_ns, gpu.stream);
        /* Work that waits for nothing would run into the flush, or into the next sample. */
        if (self.unordered)
            gpu_note(cudaDeviceSynchronize());
        if (!work->launch(work->context, out))
            return false;
        if (self.unordered)
            gpu_note(cudaDeviceSynchronize());
    }
    launch_end_marker(gpu.stream);
    return true;
}

/* A sample is only as good as its records are complete. */
static const char *compare_with_expected(size_t per_sample)
{
    if (per_sample < self.graph.kernel_count)
        return "CUPTI reported fewer kernels than the graph has";
    if (self.launches && (per_sample != self.launch_count ||
                          !activity_same_launches(self.launches, self.batch.items, per_sample)))
        return "batches differ in their kernels: CUPTI lost records, or the impl varies";
    return NULL;
}

static bool take(sample *samples, size_t count, batch_report *report, outcome *out)
{
    if (!finish(out))
        return false;
    tracing_collect(&self.batch); /* Those of checks and warm-up. */
    const bool persisting = l2_can_keep_lines();
    for (size_t i = 0; i < count; i++)
        if (!enqueue_sample(persisting, out))
            return false;
    /* Most reasons show only under load, and a long batch can begin to throttle late. */
    const bool running = cudaStreamQuery(gpu.stream) == cudaErrorNotReady;
    report->throttle_reasons = running ? nvml_throttle_reasons(gpu.nvml) : 0;
    if (!finish(out))
        return false;
    report->throttle_reasons |= nvml_throttle_reasons(gpu.nvml);

    tracing_collect(&self.batch);
    const activity_summary summary = activity_to_samples(&self.batch, samples, count);
    if (summary.unordered && !self.unordered) {
        self.unordered = true;
        return take(samples, count, report, out);
    }
    report->spoiled = summary.spoiled ? summary.spoiled : compare_with_expected(summary.per_sample);
    self.batch_per_sample = summary.per_sample;
    return true;
}

static void keep(bool kept)
{
    if (!kept) {
        self.duration_count = 0;
        return;
    }
    const activity *records = self.batch.items;
    if (!self.launches) {
        self.launch_count = self.batch_per_sample;
        self.launches = alloc_zeroed(self.launch_count, sizeof *self.launches);
        memcpy(self.launches, records, self.launch_count * sizeof *self.launches);
    }
    self.durations_ns =
        alloc_resize(self.durations_ns, self.duration_count + self.batch.count, sizeof(double));
    for (size_t i = 0; i < self.batch.count; i++)
        self.durations_ns[self.duration_count++] =
            (double)(records[i].end_ns - records[i].start_ns);
}

static void report_kernels(cJSON *kernels)
{
    const size_t sample_count = self.duration_count / self.launch_count;
    double *own_ns = alloc_zeroed(sample_count, sizeof *own_ns);
    for (size_t launch = 0; launch < self.launch_count; launch++) {
        for (size_t i = 0; i < sample_count; i++)
            own_ns[i] = self.durations_ns[i * self.launch_count + launch];
        json_append(kernels,
                    activity_describe(&self.launches[launch], order_median(own_ns, sample_count)));
    }
    free(own_ns);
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
    json_set_format(result, "timing", "cupti-%s%s", settings_cache_name(self.how.cache),
                    self.how.graph ? "-graph" : "");
    json_set_number(result, "host_ns", self.host_ns);
    report_kernels(json_array_at(result, "kernels"));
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
    free(self.batch.items);
    free(self.launches);
    free(self.durations_ns);
    memset(&self, 0, sizeof self);
}

const timer cupti_timer = {open_timer, take, keep, report, tick_ns, close_timer, MAX_BATCH};
