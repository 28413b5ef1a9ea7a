/* unified_memory.h: memory sizes for a GPU whose memory Linux also uses, as on GH200 and DGX Spark.
 * CUDA counts the page cache there as used, although an allocation evicts it. */
#pragma once

#include "base/nvml.h"

/* The most that an allocation could get, so that a case within it is tried and not skipped.
 * `is_integrated` is for a GPU with no memory of its own; `linux_bytes` is Linux's MemAvailable. */
int64_t unified_free_bytes(bool is_integrated, int64_t cuda_free_bytes, int64_t total_bytes,
                           int64_t linux_bytes);

/* For finding leaks: what the GPU's processes hold, which the page cache does not move. It is a
 * constant where the driver does not say. */
int64_t unified_held_bytes(nvml_gpu *gpu);
