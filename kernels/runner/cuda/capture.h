/* capture.h: one launch of a workload as a CUDA graph. */
#pragma once

#include "runner/cuda/gpu.h"

typedef struct {
    cudaGraphExec_t executable;
    size_t kernel_count;
    const char *fallback; /* why a capture that did no harm left no executable */
} captured_graph;

/* A failure asks for plain launches in a fresh process, since it can leave the process unusable. */
bool capture_graph(const workload *work, captured_graph *captured, outcome *out);
