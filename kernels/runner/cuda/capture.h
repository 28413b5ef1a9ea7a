/* capture.h: one launch of a workload as a CUDA graph. */
#pragma once

#include "runner/cuda/gpu.h"

typedef struct {
    cudaGraphExec_t executable;
    size_t kernel_count;
} captured_graph;

/* A failure asks for plain launches in a fresh process, since it can leave this one poisoned.
 * Success leaves no executable if a kernel launches other kernels. */
bool capture_graph(const workload *work, captured_graph *captured, outcome *out);
