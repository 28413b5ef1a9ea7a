#include "runner/unified_memory.h"

int64_t unified_free_bytes(bool is_integrated, int64_t cuda_free_bytes, int64_t total_bytes,
                           int64_t linux_bytes)
{
    /* Allocating too much unified memory would trigger the OOM killer instead of failing
     * cleanly. */
    const int64_t bytes = is_integrated ? linux_bytes : cuda_free_bytes + linux_bytes;
    return bytes < total_bytes ? bytes : total_bytes;
}

int64_t unified_held_bytes(nvml_gpu *gpu)
{
    const int64_t bytes = nvml_process_bytes(gpu);
    return bytes > 0 ? bytes : 0;
}
