/* An NVIDIA GPU as a device. */
#include <stdlib.h>

#include "base/machine.h"
#include "base/text.h"
#include "runner/cuda/gpu.h"
#include "runner/cuda/kernels.h"
#include "runner/cuda/tracing.h"
#include "runner/unified_memory.h"

/* L2 does not evict strictly by age, so a flush reads twice its size. Six times gives the same
 * times on an H200. */
#define FLUSH_L2_MULTIPLE 2

/* Results carry this as software.timer. Change it whenever a change of method changes measured
 * times. */
#define TIMER_VERSION "2"

gpu_state gpu;
static cudaError_t first_failure;
static size_t stack_bytes_at_start;
static bool is_integrated, has_unified_memory; /* see unified_memory.h */
static nvml_gpu *nvml_device;                  /* a MIG slice, or the same as gpu.nvml */

bool gpu_note(cudaError_t status)
{
    if (first_failure == cudaSuccess)
        first_failure = status;
    return status == cudaSuccess;
}

bool gpu_finish(kb_error *err)
{
    gpu_note(cudaGetLastError());
    gpu_note(cudaDeviceSynchronize());
    return first_failure == cudaSuccess ||
           error_set(err, ERROR_UNAVAILABLE, "%s: %s", cudaGetErrorName(first_failure),
                     cudaGetErrorString(first_failure));
}

static bool find_gpu(const char *uuid, kb_error *err)
{
    if (uuid)
        setenv("CUDA_VISIBLE_DEVICES", uuid, true);
    int count = 0, driver = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess && count > 0)
        return true;
    cudaDriverGetVersion(&driver);
    if (driver == 0)
        return error_set(err, ERROR_UNAVAILABLE, "no NVIDIA driver is installed");
    if (status == cudaErrorInsufficientDriver)
        return error_set(err, ERROR_UNAVAILABLE,
                         "the driver supports CUDA %d.%d, and kbenchd was built with CUDA %d",
                         driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    return error_set(err, ERROR_UNAVAILABLE, "CUDA cannot use %s: %s", uuid ? uuid : "any GPU",
                     cudaGetErrorString(status));
}

static void read_properties(backend_device *opened)
{
    struct cudaDeviceProp properties = {0};
    int current = 0; /* The user's process may have chosen a GPU other than the first. */
    gpu_note(cudaGetDevice(&current));
    gpu_note(cudaGetDeviceProperties(&properties, current));
    text_copy(opened->model, sizeof opened->model, properties.name);
    char *end = stpcpy(opened->uuid, "GPU");
    for (int i = 0; i < 16; i++)
        end += snprintf(end, 4, i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x",
                        (unsigned char)properties.uuid.bytes[i]);
    is_integrated = properties.integrated;
    has_unified_memory = is_integrated || properties.pageableMemoryAccessUsesHostPageTables;
    opened->total_bytes = (int64_t)properties.totalGlobalMem;
    opened->allocation_granule_bytes = 2 << 20;
    opened->facts.compute_capability = 10 * properties.major + properties.minor;
    opened->facts.sm_count = properties.multiProcessorCount;
    opened->facts.shared_memory_bytes = (int64_t)properties.sharedMemPerBlockOptin;
    opened->facts.l2_bytes = properties.l2CacheSize;
}

static void read_versions(const char *uuid, cJSON *software)
{
    kb_error absent;
    char driver[80];
    if (nvml_load(&absent))
        nvml_device = nvml_gpu_by_uuid(uuid);
    gpu.nvml = nvml_whole_gpu(nvml_device);
    if (nvml_driver_version(driver))
        json_set_string(software, "driver", driver);
    json_set_format(software, "cuda", "%d.%d", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
}

static void copy(void *to, const void *from, int64_t bytes)
{
    gpu_note(cudaMemcpyAsync(to, from, (size_t)bytes, cudaMemcpyDefault, gpu.stream));
}

static void fetch_scratch(void *to, size_t bytes)
{
    copy(to, gpu.scratch, (int64_t)bytes);
    gpu_note(cudaStreamSynchronize(gpu.stream));
}

static bool set_up_timing(kb_error *err)
{
    const size_t stamps_bytes = TIMER_MAX_BATCH * sizeof *gpu.stamps;
    gpu.flush_bytes = FLUSH_L2_MULTIPLE * gpu.facts->l2_bytes;
    if (gpu_note(cudaStreamCreateWithFlags(&gpu.stream, cudaStreamNonBlocking)) &&
        gpu_note(cudaMalloc(&gpu.scratch, GPU_SCRATCH_BYTES)) &&
        gpu_note(cudaMalloc(&gpu.flush_buffer, (size_t)gpu.flush_bytes)) &&
        gpu_note(cudaMalloc((void **)&gpu.stamps, stamps_bytes)) &&
        gpu_note(cudaHostAlloc((void **)&gpu.released, sizeof(uint64_t), cudaHostAllocMapped))) {
        *gpu.released = 0;
        gpu_note(cudaMemsetAsync(gpu.stamps, 0, stamps_bytes, gpu.stream));
        gpu_note(cudaDeviceGetLimit(&stack_bytes_at_start, cudaLimitStackSize));
        gpu_note(cudaMemsetAsync(gpu.flush_buffer, 0, (size_t)gpu.flush_bytes, gpu.stream));
        uint64_t tick_ns = 0;
        launch_find_tick(gpu.scratch, gpu.stream);
        fetch_scratch(&tick_ns, sizeof tick_ns);
        gpu.tick_ns = (double)tick_ns;
    }
    return gpu_finish(err) || error_prefix(err, "cannot use the GPU");
}

static bool open_gpu(const char *uuid, backend_device *opened, cJSON *software, kb_error *err)
{
    const bool traced = device_use_has_timer(opened->use);
    if (!find_gpu(uuid, err) || (traced && !tracing_start(opened->use == USE_IN_PROCESS, err)))
        return false;
    read_properties(opened);
    /* A host that started CUDA before us may have made another GPU the first. */
    if (uuid && text_starts_with(uuid, "GPU-") && !text_starts_with(opened->uuid, uuid))
        return error_set(err, ERROR_UNAVAILABLE, "CUDA opened %s instead of %s", opened->uuid,
                         uuid);
    /* The UUID from CUDA does not say whether it belongs to a MIG slice. */
    if (uuid && text_starts_with(uuid, "MIG-"))
        text_copy(opened->uuid, sizeof opened->uuid, uuid);
    gpu.facts = &opened->facts;
    read_versions(opened->uuid, software);
    if (traced) {
        json_set_format(software, "cupti", "%u", tracing_version());
        json_set_string(software, "timer", TIMER_VERSION);
    }
    const bool ready = set_up_timing(err);
    opened->stream = gpu.stream;
    return ready;
}

static bool resume(kb_error *err)
{
    first_failure = cudaSuccess; /* One that ruined the context will be back. */
    /* The process's settings are its owner's, but the stream is the runner's. */
    cudaStream_t pristine = NULL;
    if (cudaStreamCreateWithFlags(&pristine, cudaStreamNonBlocking) == cudaSuccess) {
        cudaStreamCopyAttributes(gpu.stream, pristine);
        cudaStreamDestroy(pristine);
    }
    cudaGetLastError();
    return tracing_start(true, err);
}

/* The toolkit's header for these is a package of its own. */
cudaError_t cudaProfilerStart(void); // NOLINT
cudaError_t cudaProfilerStop(void);  // NOLINT

static void profile(bool on)
{
    gpu_note(on ? cudaProfilerStart() : cudaProfilerStop());
}

static void *allocate(int64_t bytes)
{
    void *memory = NULL;
    if (cudaMalloc(&memory, (size_t)bytes) == cudaSuccess)
        return memory;
    cudaGetLastError(); /* Running out is not sticky, and the caller reports it. */
    return NULL;
}

static void release(void *memory)
{
    gpu_note(cudaFree(memory));
}

static int64_t free_bytes(void)
{
    size_t free_now = 0, total = 0;
    gpu_note(cudaMemGetInfo(&free_now, &total));
    if (has_unified_memory)
        return unified_free_bytes(is_integrated, (int64_t)free_now, (int64_t)total,
                                  machine_free_bytes());
    return (int64_t)free_now;
}

static int64_t held_bytes(void)
{
    return has_unified_memory ? unified_held_bytes(nvml_device) : -free_bytes();
}

/* The driver keeps room for the largest stack that any kernel has needed, for every thread. */
static void trim(void)
{
    cudaMemPool_t pool = NULL;
    cudaDeviceSetLimit(cudaLimitStackSize, stack_bytes_at_start);
    cudaDeviceGraphMemTrim(0);
    if (cudaDeviceGetDefaultMemPool(&pool, 0) == cudaSuccess)
        cudaMemPoolTrimTo(pool, 0);
    cudaGetLastError(); /* Not every GPU has these. */
}

static void fill(const kb_view *view, uint64_t bits)
{
    launch_fill(view, bits, gpu.stream);
}

static void draw(const kb_view *view, kb_draw how, uint64_t seed)
{
    launch_draw(view, how, seed, gpu.stream);
}

static void alter(const kb_view *view, const alteration *how)
{
    launch_alter(view, how, gpu.stream);
}

static scan_totals scan(const kb_view *view, scan_query query)
{
    static scan_totals partials[SCAN_BLOCKS];
    const int count = launch_scan(view, query, gpu.scratch, gpu.stream);
    fetch_scratch(partials, (size_t)count * sizeof *partials);
    scan_totals totals = scan_nothing();
    for (int i = 0; first_failure == cudaSuccess && i < count; i++)
        scan_merge(&totals, &partials[i]);
    return totals;
}

static void copy_spots(const spot_query *query)
{
    launch_copy_spots(query, gpu.stream);
}

static void keep_farthest(const sample_comparison *pair)
{
    launch_keep_farthest(pair, gpu.stream);
}

static void compare(const comparison *pair, error_totals *blocks)
{
    const int64_t blocks_that_fit = GPU_SCRATCH_BYTES / (int64_t)sizeof *blocks;
    const int64_t step = blocks_that_fit * ERROR_BLOCK_ELEMENTS;
    for (int64_t done = 0; done < pair->count; done += step, blocks += blocks_that_fit) {
        comparison part = *pair;
        part.first += done;
        part.expected += done;
        part.count = pass_earlier(step, pair->count - done);
        launch_compare(&part, gpu.scratch, gpu.stream);
        const int64_t count = (part.count + ERROR_BLOCK_ELEMENTS - 1) / ERROR_BLOCK_ELEMENTS;
        fetch_scratch(blocks, (size_t)count * sizeof *blocks);
    }
}

const backend cuda_backend = {
    .kind_name = "cuda",
    .kind = KB_CUDA,
    .timer = &cupti_timer,
    .open = open_gpu,
    .calibrate = gpu_calibrate,
    .read_state = gpu_read_state,
    .finish = gpu_finish,
    .resume = resume,
    .rest = tracing_stop,
    .profile = profile,
    .inspect = gpu_inspect,
    .allocate = allocate,
    .release = release,
    .free_bytes = free_bytes,
    .held_bytes = held_bytes,
    .trim = trim,
    .copy = copy,
    .fill = fill,
    .draw = draw,
    .alter = alter,
    .scan = scan,
    .copy_spots = copy_spots,
    .keep_farthest = keep_farthest,
    .compare = compare,
};
