/* prefetch.cuh: Hopper's bulk prefetch from global memory into L2. */
#ifndef KB_COMMON_PREFETCH_CUH
#define KB_COMMON_PREFETCH_CUH

#include "kbench.h"

constexpr int64_t MIB = 1 << 20;

/* The prefetch distances are tuned for Hopper. Before sm_90, prefetch_to_l2() does nothing. */
inline bool has_l2_prefetch(const kb_device *device)
{
    return device->compute_capability == 90;
}

/* One thread prefetches the whole range. The address and the size must be multiples of 16. */
__device__ __forceinline__ void prefetch_to_l2([[maybe_unused]] const void *from,
                                               [[maybe_unused]] uint32_t bytes)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
#endif
}

#endif
