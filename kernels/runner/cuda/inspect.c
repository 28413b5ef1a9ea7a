/* The machine code and the hardware counters of a call, which are read apart from any timing. */
#include <stdlib.h>

#include "base/alloc.h"
#include "runner/cuda/code.h"
#include "runner/cuda/counters.h"
#include "runner/cuda/gpu.h"
#include "runner/cuda/tracing.h"

typedef struct {
    const workload *work; /* NULL to only try the counters */
    cache_mode cache;
    outcome *out;
} inspection;

static void before_pass(void *context)
{
    const inspection *self = context;
    if (self->work)
        self->work->reset(self->work->context);
    /* L2 is always flushed by reading: with `cold-dirty`, the dirty lines would count as the call's
     * own writes. */
    if (self->cache != CACHE_WARM)
        launch_read_all(gpu.flush_buffer, gpu.flush_bytes, gpu.stream);
    gpu_note(cudaDeviceSynchronize());
}

static bool launch_pass(void *context, kb_error *err)
{
    const inspection *self = context;
    if (!self->work)
        launch_idle(0, gpu.stream);
    else if (!self->work->launch(self->work->context, self->out))
        return error_set(err, ERROR_UNAVAILABLE, "the impl failed while its counters were read");
    return gpu_finish(err);
}

static bool read_code(const workload *work, outcome *out)
{
    kb_error err;
    activity_list records = {0};
    work->reset(work->context);
    gpu_note(cudaDeviceSynchronize());
    tracing_collect(&records);
    const bool launched = code_watch(work, out) &&
                          (gpu_finish(&err) || outcome_error(out, "cuda_error", "%s", err.message));
    tracing_collect(&records);
    if (launched)
        code_export(records.items, records.count, json_object_at(out->result, "code"));
    free(records.items);
    return launched;
}

/* They bound occupancy, and are known where counters are refused. */
static void report_sm_limits(cJSON *limits)
{
    static const struct {
        const char *key;
        enum cudaDeviceAttr attribute;
    } rows[] = {
        {"count", cudaDevAttrMultiProcessorCount},
        {"threads", cudaDevAttrMaxThreadsPerMultiProcessor},
        {"blocks", cudaDevAttrMaxBlocksPerMultiprocessor},
        {"registers", cudaDevAttrMaxRegistersPerMultiprocessor},
        {"shared_bytes", cudaDevAttrMaxSharedMemoryPerMultiprocessor},
    };
    int value;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (gpu_note(cudaDeviceGetAttribute(&value, rows[i].attribute, 0)))
            json_set_integer(limits, rows[i].key, value);
}

void gpu_inspect(const workload *work, const settings *how, outcome *out)
{
    report_sm_limits(json_object_at(out->result, "sm_limits"));
    if (work && !read_code(work, out))
        return;
    inspection self = {work, how->cache, out};
    kb_error err;
    cJSON *counters = cJSON_CreateObject();
    tracing_stop(); /* It adds instructions to every kernel. */
    if (counters_collect(&(counted_call){before_pass, launch_pass, &self}, counters, &err))
        json_set(out->result, "counters", json_copy(counters));
    else
        json_set_string(out->result, "counters_error", err.message);
    cJSON_Delete(counters);
    out->restart |= !gpu_finish(&err) || !tracing_start(false, &err);
}
