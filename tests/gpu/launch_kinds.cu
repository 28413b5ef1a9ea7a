/* A plug-in whose impls queue work of a known length in ways that CUPTI may not report, or that
 * the timer cannot hold back. Build it with -rdc=true for Hopper. */
#include <algorithm>
#include <cstring>
#include <dlfcn.h>
#include <iterator>
#include <kbench.h>
#include <unistd.h>

constexpr uint64_t WORK_NS = 200000;

static __device__ void wait_ns(uint64_t ns)
{
    uint64_t start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ns);
}

static __global__ void spin(uint64_t ns)
{
    wait_ns(ns);
}

static __global__ void launch_child(bool tail)
{
    if (tail)
        spin<<<1, 1, 0, cudaStreamTailLaunch>>>(WORK_NS);
    else
        spin<<<1, 1, 0, cudaStreamFireAndForget>>>(WORK_NS);
}

static __global__ void launch_graph(cudaGraphExec_t child)
{
    cudaGraphLaunch(child, cudaStreamGraphTailLaunch);
}

static __device__ int turns;

static __global__ void loop_body(cudaGraphConditionalHandle handle)
{
    wait_ns(WORK_NS / 10);
    turns = (turns + 1) % 10;
    cudaGraphSetConditional(handle, turns != 0);
}

extern "C" __global__ void kbench_sample_begin()
{
}

extern "C" __global__ void kbench_sample_end()
{
}

static cudaGraphExec_t looping_graph(cudaStream_t stream)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable = nullptr;
    cudaGraphConditionalHandle handle;
    cudaGraphNode_t node;
    cudaGraphCreate(&graph, 0);
    cudaGraphConditionalHandleCreate(&handle, graph, 1, cudaGraphCondAssignDefault);
    cudaGraphNodeParams params = {cudaGraphNodeTypeConditional};
    params.conditional.handle = handle;
    params.conditional.type = cudaGraphCondTypeWhile;
    params.conditional.size = 1;
#if CUDART_VERSION >= 13000
    cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &params);
#else
    cudaGraphAddNode(&node, graph, nullptr, 0, &params);
#endif
    cudaStreamBeginCaptureToGraph(stream, params.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                  cudaStreamCaptureModeRelaxed);
    loop_body<<<1, 1, 0, stream>>>(handle);
    cudaStreamEndCapture(stream, nullptr);
    cudaGraphInstantiate(&executable, graph, 0);
    return executable;
}

template <typename Queue> static cudaGraphExec_t device_graph(cudaStream_t stream, Queue queue)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    queue();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph, cudaGraphInstantiateFlagDeviceLaunch);
    cudaGraphUpload(executable, stream);
    return executable;
}

static cudaGraphExec_t launching_graph(cudaStream_t s)
{
    const cudaGraphExec_t child = device_graph(s, [=] { spin<<<1, 1, 0, s>>>(WORK_NS); });
    return device_graph(s, [=] { launch_graph<<<1, 1, 0, s>>>(child); });
}

/* Does nothing in a process without CUPTI. */
static void trace_kernels(bool on)
{
    constexpr int CONCURRENT_KERNEL = 10;
    void *cupti = dlopen(CUDART_VERSION >= 13000 ? "libcupti.so.13" : "libcupti.so.12",
                         RTLD_NOW | RTLD_NOLOAD);
    if (cupti)
        ((int (*)(int))dlsym(cupti, on ? "cuptiActivityEnable" : "cuptiActivityDisable"))(
            CONCURRENT_KERNEL);
}

static void spin_many(cudaStream_t s, int count, useconds_t pause_us)
{
    for (int i = 0; i < count; i++) {
        spin<<<1, 1, 0, s>>>(0);
        if (pause_us > 0)
            usleep(pause_us);
    }
}

static const struct {
    const char *name;
    void (*queue)(cudaStream_t s);
} kinds[] = {
    {"plain", [](cudaStream_t s) { spin<<<1, 1, 0, s>>>(WORK_NS); }},
    {"child_kernel", [](cudaStream_t s) { launch_child<<<1, 1, 0, s>>>(false); }},
    {"tail_kernel", [](cudaStream_t s) { launch_child<<<1, 1, 0, s>>>(true); }},
    {"while_graph",
     [](cudaStream_t s) {
         static const cudaGraphExec_t graph = looping_graph(s);
         cudaGraphLaunch(graph, s);
     }},
    {"device_graph",
     [](cudaStream_t s) {
         static const cudaGraphExec_t graph = launching_graph(s);
         cudaGraphLaunch(graph, s);
     }},
    {"named_like_markers",
     [](cudaStream_t s) {
         spin<<<1, 1, 0, s>>>(0);
         kbench_sample_end<<<1, 1, 0, s>>>();
         spin<<<1, 1, 0, s>>>(WORK_NS);
         kbench_sample_begin<<<1, 1, 0, s>>>();
         spin<<<1, 1, 0, s>>>(0);
     }},
    {"tracing_off",
     [](cudaStream_t s) {
         spin<<<1, 1, 0, s>>>(0);
         trace_kernels(false);
         spin<<<1, 1, 0, s>>>(WORK_NS);
         trace_kernels(true);
     }},
    {"child_kernel_and_wait",
     [](cudaStream_t s) {
         launch_child<<<1, 1, 0, s>>>(false);
         cudaStreamSynchronize(s);
     }},
    {"plain_and_wait",
     [](cudaStream_t s) {
         spin<<<1, 1, 0, s>>>(WORK_NS);
         cudaStreamSynchronize(s);
     }},
    {"prepares_and_waits",
     [](cudaStream_t s) {
         usleep(500);
         spin<<<1, 1, 0, s>>>(WORK_NS);
         cudaStreamSynchronize(s);
     }},
    {"hides_and_waits",
     [](cudaStream_t s) {
         static int calls;
         const bool hides = ++calls > 5;
         if (hides)
             trace_kernels(false);
         spin<<<1, 1, 0, s>>>(WORK_NS);
         if (hides)
             trace_kernels(true);
         spin<<<1, 1, 0, s>>>(0);
         cudaStreamSynchronize(s);
     }},
    {"varying",
     [](cudaStream_t s) {
         static int calls;
         const int parts = 1 + calls++ % 3;
         for (int i = 0; i < parts; i++)
             spin<<<1, 1, 0, s>>>(WORK_NS / parts);
     }},
    {"quick_caller", [](cudaStream_t s) { spin_many(s, 100, 0); }},
    {"slow_caller", [](cudaStream_t s) { spin_many(s, 100, 300); }},
    {"overflows_the_queue", [](cudaStream_t s) { spin_many(s, 5000, 0); }},
    {"raises_a_limit",
     [](cudaStream_t s) {
         int max_bytes = 0;
         cudaDeviceGetAttribute(&max_bytes, cudaDevAttrMaxPersistingL2CacheSize, 0);
         static const cudaError_t once =
             cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, max_bytes);
         spin<<<1, 1, 0, s>>>(once == cudaSuccess ? WORK_NS : 0);
     }},
    {"sets_the_stream",
     [](cudaStream_t s) {
         cudaStreamAttrValue value = {};
         value.memSyncDomain = cudaLaunchMemSyncDomainRemote;
         cudaStreamSetAttribute(s, cudaStreamAttributeMemSyncDomain, &value);
         spin<<<1, 1, 0, s>>>(WORK_NS);
     }},
};

static void queue_kind(const char *name, cudaStream_t stream)
{
    for (const auto &kind : kinds)
        if (strcmp(kind.name, name) == 0)
            kind.queue(stream);
}

/* The median time in ns by CUDA events, for a process without CUPTI. */
extern "C" double time_by_events(const char *name)
{
    constexpr int TRIES = 9;
    float ms[TRIES];
    cudaStream_t stream;
    cudaEvent_t start, end;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    for (float &one : ms) {
        spin<<<1, 1, 0, stream>>>(WORK_NS);
        cudaEventRecord(start, stream);
        queue_kind(name, stream);
        cudaEventRecord(end, stream);
        cudaEventSynchronize(end);
        cudaEventElapsedTime(&one, start, end);
    }
    std::sort(ms, ms + TRIES);
    return cudaGetLastError() == cudaSuccess ? 1e6 * ms[TRIES / 2] : -1;
}

static kb_status launch(kb_call *call)
{
    queue_kind(call->params[0].text, (cudaStream_t)call->stream);
    const cudaError_t status = cudaGetLastError();
    return status == cudaSuccess ? KB_OK : kb_fail(call, KB_FAILED, "%s", cudaGetErrorName(status));
}

static const char *const *kind_names()
{
    static const char *names[std::size(kinds) + 1];
    std::transform(std::begin(kinds), std::end(kinds), names, [](auto &kind) { return kind.name; });
    return names;
}

static kb_status plan(kb_call *, kb_plan *plan)
{
    plan->loads_libraries = true; /* CUDA's device runtime takes over 100 MB on first use. */
    return KB_OK;
}

static const kb_param params[] = {{.name = "kind", .type = KB_CHOICE, .choices = kind_names()}, {}};
static const char *const no_tensors[] = {nullptr};
static const kb_operator launches = {.size = sizeof(kb_operator),
                                     .name = "launches",
                                     .params = params,
                                     .tensors = no_tensors,
                                     .plan = plan};
static const kb_impl impl = {.size = sizeof(kb_impl),
                             .operator_name = "launches",
                             .name = "cuda",
                             .kinds = KB_CUDA,
                             .launch = launch};
static const kb_operator *const operators[] = {&launches, nullptr};
static const kb_impl *const impls[] = {&impl, nullptr};

KB_PLUGIN(operators, impls);
