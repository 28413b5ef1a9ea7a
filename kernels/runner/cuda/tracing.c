#include "runner/cuda/tracing.h"

#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <time.h>

#include "base/alloc.h"
#include "base/text.h"
#include "runner/cuda/kernels.h"

#define BUFFER_BYTES ((size_t)256 << 10)

/* Checks and library code between two cases are of no interest, and must not pile up. */
#define MAX_PENDING_RECORDS 1000000

/* Later record types only append to these, so they serve every CUPTI from 12.0 on. */
typedef CUpti_ActivityKernel9 kernel_record;
typedef CUpti_ActivityMemcpy5 memcpy_record;
typedef CUpti_ActivityMemset4 memset_record;
#if CUPTI_API_VERSION >= 130000
_Static_assert(offsetof(kernel_record, clusterZ) == offsetof(CUpti_ActivityKernel10, clusterZ),
               "kernel records changed their layout");
_Static_assert(offsetof(memcpy_record, graphId) == offsetof(CUpti_ActivityMemcpy6, graphId),
               "copy records changed their layout");
#endif

#define CUPTI_FUNCTIONS(X)                                                                         \
    X(cuptiGetVersion)                                                                             \
    X(cuptiGetResultString)                                                                        \
    X(cuptiUnsubscribe)                                                                            \
    X(cuptiActivityRegisterTimestampCallback)                                                      \
    X(cuptiActivityDisable)                                                                        \
    X(cuptiEnableCallback)                                                                         \
    X(cuptiSubscribe)                                                                              \
    X(cuptiActivityRegisterCallbacks)                                                              \
    X(cuptiActivityEnable)                                                                         \
    X(cuptiActivityFlushAll)                                                                       \
    X(cuptiActivityGetNextRecord)                                                                  \
    X(cuptiActivityGetNumDroppedRecords)

static struct {
#define DECLARE(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
    CUPTI_FUNCTIONS(DECLARE)
} api;
static void *library;

/* CUPTI may hand buffers back on a thread of its own. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static activity_list pending;
static void *known_names;

static int by_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

static const char *intern(const char *name)
{
    char *const *found = tfind(name, &known_names, by_text);
    if (!found)
        found = alloc_checked(tsearch(text_dup(name), &known_names, by_text));
    return *found;
}

#define COMMON_FIELDS(record)                                                                      \
    .correlation_id = (record)->correlationId, .stream_id = (record)->streamId,                    \
    .graph_node_id = (record)->graphNodeId, .start_ns = (record)->start, .end_ns = (record)->end

static activity from_kernel(const kernel_record *record)
{
    const char *name = record->name ? record->name : "unnamed";
    return (activity){
        .kind = text_equal(name, BEGIN_MARKER) ? ACTIVITY_BEGIN_MARKER
                : text_equal(name, END_MARKER) ? ACTIVITY_END_MARKER
                                               : ACTIVITY_KERNEL,
        .name = intern(name),
        COMMON_FIELDS(record),
        .grid = {record->gridX, record->gridY, record->gridZ},
        .block = {record->blockX, record->blockY, record->blockZ},
        .cluster = {(int32_t)record->clusterX, (int32_t)record->clusterY,
                    (int32_t)record->clusterZ},
        .registers = record->registersPerThread,
        .shared_bytes = record->staticSharedMemory + record->dynamicSharedMemory,
        .local_bytes = (int32_t)record->localMemoryPerThread,
    };
}

static activity from_memcpy(const memcpy_record *record)
{
    const char *name = record->copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD   ? "host to device"
                       : record->copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH ? "device to host"
                       : record->copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOD ? "device to device"
                                                                             : "memcpy";
    return (activity){
        .kind = ACTIVITY_MEMCPY, .name = name, COMMON_FIELDS(record), .bytes = record->bytes};
}

static activity from_memset(const memset_record *record)
{
    return (activity){
        .kind = ACTIVITY_MEMSET, .name = "memset", COMMON_FIELDS(record), .bytes = record->bytes};
}

static void add_record(const CUpti_Activity *record)
{
    activity converted;
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        converted = from_kernel((const kernel_record *)record);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        converted = from_memcpy((const memcpy_record *)record);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        converted = from_memset((const memset_record *)record);
    else
        return;
    if (pending.count == MAX_PENDING_RECORDS) {
        pending.dropped_count++;
        return;
    }
    pending.items = alloc_grow(pending.items, pending.count, &pending.capacity, sizeof converted);
    pending.items[pending.count++] = converted;
}

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = alloc_resize(NULL, BUFFER_BYTES, 1);
    *size = BUFFER_BYTES;
    *max_records = 0;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream_id, uint8_t *buffer,
                                 size_t size, size_t valid_size)
{
    (void)context, (void)stream_id, (void)size;
    pthread_mutex_lock(&lock);
    CUpti_Activity *record = NULL;
    CUptiResult status = CUPTI_ERROR_MAX_LIMIT_REACHED;
    while (valid_size > 0 &&
           (status = api.cuptiActivityGetNextRecord(buffer, valid_size, &record)) == CUPTI_SUCCESS)
        add_record(record);
    pending.dropped_count += status != CUPTI_ERROR_MAX_LIMIT_REACHED;
    pthread_mutex_unlock(&lock);
    free(buffer);
}

/* By soname, which gives the copy that PyTorch has loaded, if it has: two copies would conflict. */
static bool load_library(kb_error *err)
{
    library = NULL;
    char soname[32];
    for (int major = 13; major >= 12 && !library; major--) {
        snprintf(soname, sizeof soname, "libcupti.so.%d", major);
        library = dlopen(soname, RTLD_NOW | RTLD_NOLOAD);
    }
    snprintf(soname, sizeof soname, "libcupti.so.%d", CUDART_VERSION / 1000);
    if (!library)
        library = dlopen(soname, RTLD_NOW);
    if (!library)
        return error_set(err, ERROR_UNAVAILABLE,
                         "cannot load CUPTI (%s): add its folder, often "
                         "/usr/local/cuda/extras/CUPTI/lib64, to LD_LIBRARY_PATH",
                         dlerror());
#define BIND(name)                                                                                 \
    api.name = dlsym(library, #name);                                                              \
    if (!api.name)                                                                                 \
        return error_set(err, ERROR_UNAVAILABLE, "%s has no %s", soname, #name);
    CUPTI_FUNCTIONS(BIND)
    return true;
}

void *tracing_symbol(const char *name)
{
    return dlsym(library, name);
}

const char *tracing_status_text(int status)
{
    const char *text = NULL;
    api.cuptiGetResultString((CUptiResult)status, &text);
    return text ? text : "an unknown error";
}

static cubin_fn *_Atomic report_cubin;

static void CUPTIAPI on_launch(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                               const void *details)
{
    (void)data, (void)domain, (void)id;
    const CUpti_ModuleResourceData *module =
        ((const CUpti_ResourceData *)details)->resourceDescriptor;
    cubin_fn *report = report_cubin;
    if (report && module && module->pCubin && module->cubinSize)
        report(module->moduleId, (byte_span){module->pCubin, module->cubinSize});
}

static const CUpti_ActivityKind kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, /* plain KERNEL would run them one at a time */
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMSET,
};
static CUpti_SubscriberHandle subscriber;
static bool started;

/* CUPTI's default clock. PyTorch's profiler replaces it with the CPU's cycle counter and does not
 * put it back, so cycles would be read as nanoseconds. */
static uint64_t CUPTIAPI realtime_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

bool tracing_start(bool in_process, kb_error *err)
{
    if (started)
        return true;
    if (!load_library(err))
        return false;
    /* Subscribing is the only call that notices another tool, which would take our records. In a
     * user's process that is no obstacle: PyTorch's profiler stays subscribed after it stops. */
    CUptiResult status = api.cuptiSubscribe(&subscriber, on_launch, NULL);
    if (status != CUPTI_SUCCESS)
        subscriber = NULL;
    if (status == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED && !in_process)
        return error_set(err, ERROR_CONFLICT,
                         "a profiler or debugger is using CUPTI in this process already");
    started = true;
    if (status == CUPTI_SUCCESS || status == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        status = api.cuptiActivityRegisterTimestampCallback(realtime_ns);
    if (status == CUPTI_SUCCESS)
        status = api.cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
    for (size_t i = 0; status == CUPTI_SUCCESS && i < COUNT_OF(kinds); i++)
        status = api.cuptiActivityEnable(kinds[i]);
    if (status == CUPTI_SUCCESS)
        return true;
    tracing_stop();
    return error_set(err, ERROR_UNAVAILABLE, "CUPTI did not start: %s",
                     tracing_status_text(status));
}

void tracing_report_cubins(cubin_fn *report)
{
    report_cubin = report;
    if (subscriber)
        api.cuptiEnableCallback(report != NULL, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                CUPTI_CBID_RESOURCE_MODULE_PROFILED);
}

void tracing_pause(bool paused)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        (paused ? api.cuptiActivityDisable : api.cuptiActivityEnable)(kinds[i]);
}

void tracing_stop(void)
{
    if (!started)
        return;
    tracing_pause(true);
    activity_list unwanted = {0};
    tracing_collect(&unwanted);
    free(unwanted.items);
    if (subscriber)
        api.cuptiUnsubscribe(subscriber);
    subscriber = NULL;
    started = false;
}

unsigned tracing_version(void)
{
    uint32_t version = 0;
    api.cuptiGetVersion(&version);
    return version;
}

void tracing_collect(activity_list *records)
{
    size_t dropped = 0;
    const bool complete =
        api.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) == CUPTI_SUCCESS &&
        api.cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped) == CUPTI_SUCCESS;
    pthread_mutex_lock(&lock);
    const activity_list emptied = {.items = records->items, .capacity = records->capacity};
    *records = pending;
    pending = emptied;
    pthread_mutex_unlock(&lock);
    records->dropped_count += dropped + !complete;
}
