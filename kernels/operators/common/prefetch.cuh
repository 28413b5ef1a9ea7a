/* prefetch.cuh: asking L2 for memory that a later block will read. */
#ifndef KB_COMMON_PREFETCH_CUH
#define KB_COMMON_PREFETCH_CUH

#include "kbench.h"

constexpr int64_t MIB = 1 << 20;

/* Other GPUs run code that was compiled for sm_80, where prefetch_to_l2() does nothing. */
inline bool has_l2_prefetch(const kb_device *device)
{
    return device->compute_capability == 90;
}

/* One thread asks for the whole range. The address and the size are multiples of 16. */
__device__ __forceinline__ void prefetch_to_l2([[maybe_unused]] const void *from,
                                               [[maybe_unused]] uint32_t bytes)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
#endif
}

#endif
