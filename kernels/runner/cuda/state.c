/* The settings of the context and of the runner's stream that an impl can change for good. */
#include "base/alloc.h"
#include "runner/cuda/gpu.h"

static void add(cJSON *values, double value)
{
    json_append(values, cJSON_CreateNumber(value));
}

/* Not the stack size, which the driver raises by itself and trimming puts back. */
static void read_limits(cJSON *values)
{
    static const enum cudaLimit limits[] = {
        cudaLimitPrintfFifoSize,        cudaLimitMallocHeapSize,
        cudaLimitMaxL2FetchGranularity, cudaLimitDevRuntimePendingLaunchCount,
        cudaLimitPersistingL2CacheSize,
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        size_t value = 0;
        cudaDeviceGetLimit(&value, limits[i]);
        add(values, (double)value);
    }
}

static void read_context(cJSON *values)
{
    int device = 0;
    unsigned flags = 0;
    enum cudaFuncCache cache_config = cudaFuncCachePreferNone;
    cudaMemPool_t pool = NULL;
    uint64_t release_threshold = 0;
    cudaGetDevice(&device);
    cudaGetDeviceFlags(&flags);
    cudaDeviceGetCacheConfig(&cache_config);
    if (cudaDeviceGetMemPool(&pool, device) == cudaSuccess)
        cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &release_threshold);
    add(values, device);
    add(values,
        flags & ~(unsigned)cudaDeviceLmemResizeToMax); /* The driver sets that one itself. */
    add(values, cache_config);
    add(values, (double)(uintptr_t)pool);
    add(values, (double)release_threshold);
}

static cudaStreamAttrValue stream_attribute(cudaStreamAttrID id)
{
    cudaStreamAttrValue value = {0};
    cudaStreamGetAttribute(gpu.stream, id, &value);
    return value;
}

static void read_stream(cJSON *values)
{
    add(values, (double)stream_attribute(cudaStreamAttributeAccessPolicyWindow)
                    .accessPolicyWindow.num_bytes);
    add(values, stream_attribute(cudaStreamAttributeSynchronizationPolicy).syncPolicy);
    add(values, stream_attribute(cudaStreamAttributePriority).priority);
    add(values, stream_attribute(cudaStreamAttributeMemSyncDomain).memSyncDomain);
}

void gpu_read_state(cJSON *state)
{
    read_limits(json_array_at(state, "limits"));
    read_context(json_array_at(state, "context"));
    read_stream(json_array_at(state, "stream"));
    cudaGetLastError(); /* What a GPU lacks reads as 0. */
}
