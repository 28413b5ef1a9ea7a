/* ordered_sum.cuh: TMA reduce-add of fp32 tiles from shared into global memory. A turn counter for
 * each sum can fix the order of the additions, which makes the sum deterministic. One thread makes
 * all the calls. */
#ifndef KB_HOPPER_ORDERED_SUM_CUH
#define KB_HOPPER_ORDERED_SUM_CUH

#include "tma.cuh"

/* Stores the first term, so that the sum need not be zeroed. Synchronise as for store_box(). Here
 * and in add_to_sum(), the addresses and the size must be multiples of 16 bytes. */
__device__ __forceinline__ void start_sum(float *sum, const void *from, uint32_t bytes)
{
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(sum),
                 "r"(shared_address(from)), "r"(bytes)
                 : "memory");
}

__device__ __forceinline__ void add_to_sum(float *sum, const void *from, uint32_t bytes)
{
    asm volatile(
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;" ::"l"(sum),
        "r"(shared_address(from)), "r"(bytes)
        : "memory");
}

/* Spins until at least `turns` turns have ended. They must belong to CTAs that are already running,
 * or this can deadlock. */
__device__ __forceinline__ void wait_for_turns(const int *turns_done, int turns)
{
    int seen;
    do
        asm volatile("ld.acquire.gpu.global.s32 %0, [%1];"
                     : "=r"(seen)
                     : "l"(turns_done)
                     : "memory");
    while (seen < turns);
    asm volatile("fence.proxy.async.global;" ::: "memory");
}

/* Counts a turn as ended once this thread's committed TMA stores have reached global memory. That
 * they have read their source is not enough. */
__device__ __forceinline__ void end_turn(int *turns_done)
{
    asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
    asm volatile("fence.proxy.async.global;" ::: "memory");
    asm volatile("red.release.gpu.global.add.s32 [%0], 1;" ::"l"(turns_done) : "memory");
}

#endif
