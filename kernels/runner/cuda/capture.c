#include "runner/cuda/capture.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "runner/cuda/kernels.h"
#include "runner/cuda/tracing.h"

static bool give_up(outcome *out, const char *cause)
{
    out->retry = RETRY_NO_GRAPH;
    return outcome_error(out, "cuda_error", "graph capture failed: %s", cause);
}

static size_t count_kernels(cudaGraph_t graph)
{
    size_t node_count = 0, kernel_count = 0;
    cudaGraphGetNodes(graph, NULL, &node_count);
    cudaGraphNode_t *nodes = alloc_zeroed(node_count, sizeof(cudaGraphNode_t));
    if (node_count > 0)
        cudaGraphGetNodes(graph, nodes, &node_count);
    for (size_t i = 0; i < node_count; i++) {
        enum cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
        cudaGraphNodeGetType(nodes[i], &type);
        kernel_count += type == cudaGraphNodeTypeKernel;
    }
    free(nodes);
    return kernel_count;
}

/* A kernel that uses dynamic parallelism faults when it is traced inside a graph. CUDA reveals such
 * a kernel only by refusing to instantiate its graph for device launch. */
static bool launches_child_kernels(cudaGraph_t graph)
{
    cudaGraphExec_t executable = NULL;
    cudaGraphInstantiateParams params = {.flags = cudaGraphInstantiateFlagDeviceLaunch};
    enum cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
    if (cudaGraphInstantiateWithParams(&executable, graph, &params) == cudaSuccess)
        cudaGraphExecDestroy(executable);
    else if (params.errNode_out)
        cudaGraphNodeGetType(params.errNode_out, &type);
    cudaGetLastError();
    return type == cudaGraphNodeTypeKernel;
}

static activity_list new_records(void)
{
    activity_list records = {0};
    gpu_note(cudaDeviceSynchronize());
    tracing_collect(&records);
    return records;
}

/* Captured work does not run, so whatever did run would be missing from every sample. What ran on
 * the runner's stream came before the capture: PyTorch seeds its generators there. */
static bool work_escaped(void)
{
    launch_idle(0, gpu.stream);
    const activity_list records = new_records();
    bool escaped = false;
    for (size_t i = 1; i < records.count; i++)
        escaped |= records.items[i].stream_id != records.items[0].stream_id;
    free(records.items);
    return escaped;
}

static bool failed_step(outcome *out)
{
    return give_up(out, json_string(out->result, "message"));
}

static bool capture_plainly(const workload *work, cudaGraph_t *graph, outcome *out)
{
    cudaError_t status = cudaStreamBeginCapture(gpu.stream, cudaStreamCaptureModeGlobal);
    if (status != cudaSuccess)
        return give_up(out, cudaGetErrorString(status));
    const bool launched = work->launch(work->context, out);
    status = cudaStreamEndCapture(gpu.stream, graph);
    if (!launched)
        return failed_step(out);
    return status == cudaSuccess || give_up(out, cudaGetErrorString(status));
}

static cudaError_t copy_what_is_captured(cudaGraph_t *copy)
{
    enum cudaStreamCaptureStatus state = cudaStreamCaptureStatusNone;
    cudaGraph_t growing = NULL;
#if CUDART_VERSION >= 13000
    const cudaError_t status =
        cudaStreamGetCaptureInfo(gpu.stream, &state, NULL, &growing, NULL, NULL, NULL);
#else
    const cudaError_t status =
        cudaStreamGetCaptureInfo(gpu.stream, &state, NULL, &growing, NULL, NULL);
#endif
    if (status != cudaSuccess)
        return status;
    return state == cudaStreamCaptureStatusActive ? cudaGraphClone(copy, growing)
                                                  : cudaErrorStreamCaptureInvalidated;
}

/* The framework keeps the graph that its own call ends, and with it the memory that it uses. */
static bool capture_in_framework(const workload *work, cudaGraph_t *graph, outcome *out)
{
    if (!work->capture(work->context, true, out))
        return failed_step(out);
    const bool launched = work->launch(work->context, out);
    const cudaError_t status = launched ? copy_what_is_captured(graph) : cudaSuccess;
    outcome consequence = outcome_new();
    const bool ended = work->capture(work->context, false, launched ? out : &consequence);
    cJSON_Delete(consequence.result);
    if (!launched || !ended)
        return failed_step(out);
    /* CUDA clones no graph with memory or conditional nodes. */
    if (status == cudaErrorNotSupported) {
        cudaGetLastError();
        *graph = NULL;
        return true;
    }
    return status == cudaSuccess || give_up(out, cudaGetErrorString(status));
}

bool capture_graph(const workload *work, captured_graph *captured, outcome *out)
{
    free(new_records().items);
    cudaGraph_t graph = NULL;
    if (!(work->capture ? capture_in_framework : capture_plainly)(work, &graph, out))
        return false;
    if (work_escaped())
        return give_up(out, "some work ran at once, on a stream that was not being captured");
    if (!graph) {
        captured->fallback =
            "the function allocates with cudaMallocAsync, or has a conditional node";
        return true;
    }
    cudaError_t status = cudaSuccess;
    if (launches_child_kernels(graph)) {
        captured->fallback = "a kernel launches other kernels, which cannot be traced in a graph";
    } else {
        captured->kernel_count = count_kernels(graph);
        status = cudaGraphInstantiate(&captured->executable, graph, 0);
    }
    cudaGraphDestroy(graph);
    return status == cudaSuccess || give_up(out, cudaGetErrorString(status));
}
