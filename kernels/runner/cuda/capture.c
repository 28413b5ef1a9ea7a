#include "runner/cuda/capture.h"

#include <stdlib.h>

#include "base/alloc.h"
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

static size_t count_new_records(void)
{
    activity_list records = {0};
    gpu_note(cudaDeviceSynchronize());
    tracing_collect(&records);
    free(records.items);
    return records.count;
}

bool capture_graph(const workload *work, captured_graph *captured, outcome *out)
{
    count_new_records();
    cudaError_t status = cudaStreamBeginCapture(gpu.stream, cudaStreamCaptureModeGlobal);
    if (status != cudaSuccess)
        return give_up(out, cudaGetErrorString(status));
    const bool launched = work->launch(work->context, out);
    cudaGraph_t graph = NULL;
    status = cudaStreamEndCapture(gpu.stream, &graph);
    if (!launched)
        return give_up(out, json_string(out->result, "message"));
    if (status != cudaSuccess)
        return give_up(out, cudaGetErrorString(status));

    /* Captured work does not run, so whatever did run would be missing from every sample. */
    if (count_new_records() > 0)
        return give_up(out, "some work ran at once, on a stream that was not being captured");
    captured->kernel_count = count_kernels(graph);
    status = cudaGraphInstantiate(&captured->executable, graph, 0);
    cudaGraphDestroy(graph);
    return status == cudaSuccess || give_up(out, cudaGetErrorString(status));
}
