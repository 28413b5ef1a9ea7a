/* gpu.h: the open GPU, as the parts of the CUDA backend share it. */
#pragma once

#include <cuda_runtime_api.h>

#include "base/nvml.h"
#include "runner/backend.h"
#include "runner/cuda/kernels.h"

typedef struct {
    const kb_device *facts;
    cudaStream_t stream;
    nvml_gpu *nvml; /* NULL without NVML */
    void *scratch;  /* GPU_SCRATCH_BYTES, for the results of the runner's own kernels */
    void *flush_buffer;
    int64_t flush_bytes;
    marker_stamps *stamps;       /* TIMER_MAX_BATCH, in device memory */
    volatile uint64_t *released; /* in host memory: see stream_hold */
    double tick_ns;
} gpu_state;

#define GPU_SCRATCH_BYTES ((int64_t)1 << 20)

extern gpu_state gpu;

/* Remembers the first failure for gpu_finish(), and says whether the call succeeded. */
bool gpu_note(cudaError_t status);
bool gpu_finish(kb_error *err);

void gpu_read_state(cJSON *state);
void gpu_inspect(const workload *work, const settings *how, outcome *out);
bool gpu_calibrate(cJSON *limits, int64_t free_bytes, kb_error *err);
