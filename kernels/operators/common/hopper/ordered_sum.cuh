/* ordered_sum.cuh: adding fp32 tiles from shared memory into global memory with the copy engine,
 * and taking turns at it so that the sum repeats bit for bit. One thread makes all the calls. */
#ifndef KB_HOPPER_ORDERED_SUM_CUH
#define KB_HOPPER_ORDERED_SUM_CUH

#include "tma.cuh"

/* Like store_box(), for contiguous floats, with addresses and size in multiples of 16 bytes. */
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

/* The turns before it must belong to blocks that are already running. */
__device__ __forceinline__ void wait_for_turn(const int *next_turn, int turn)
{
    int seen;
    do
        asm volatile("ld.acquire.gpu.global.s32 %0, [%1];"
                     : "=r"(seen)
                     : "l"(next_turn)
                     : "memory");
    while (seen != turn);
    asm volatile("fence.proxy.async.global;" ::: "memory");
}

/* Once this thread's committed stores have landed, and not merely been read. */
__device__ __forceinline__ void end_turn(int *next_turn, int turn)
{
    asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
    asm volatile("fence.proxy.async.global;" ::: "memory");
    asm volatile("st.release.gpu.global.s32 [%0], %1;" ::"l"(next_turn), "r"(turn + 1) : "memory");
}

#endif
