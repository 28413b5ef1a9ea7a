/* lanes.cuh: shuffles within a warp. All 32 lanes must take part. */
#ifndef KB_COMMON_LANES_CUH
#define KB_COMMON_LANES_CUH

#include <concepts>

constexpr int WARP_SIZE = 32;
constexpr unsigned ALL_LANES = 0xFFFFFFFFU;

/* Tells the compiler that all lanes hold the same value, so that it can keep the value, and loop
 * counts and descriptors made from it, in uniform registers. */
template <std::integral T> __device__ __forceinline__ T uniform(T value)
{
    return __shfl_sync(ALL_LANES, value, 0);
}

/* Gives each lane the sum over its group of LANES adjacent lanes (a power of two). The order of the
 * additions is fixed, so the sum is deterministic and is the same in every lane of the group. */
template <int LANES, typename T> __device__ __forceinline__ T lane_sum(T value)
{
    static_assert(LANES <= WARP_SIZE);
#pragma unroll
    for (int distance = 1; distance < LANES; distance *= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

template <int LANES> __device__ __forceinline__ float lane_max(float value)
{
    static_assert(LANES <= WARP_SIZE);
#pragma unroll
    for (int distance = 1; distance < LANES; distance *= 2)
        value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

#endif
