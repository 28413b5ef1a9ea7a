/* chunks.cuh: a chunk is 16 bytes of a row in any dtype, the widest vector load or store. */
#ifndef KB_COMMON_NORM_CHUNKS_CUH
#define KB_COMMON_NORM_CHUNKS_CUH

#include "common/vectors.cuh"

using chunk = uint4;

template <typename T> constexpr int CHUNK_ELEMENTS = sizeof(chunk) / sizeof(T);

/* A chunk's elements in fp32. */
template <typename T> struct widened {
    float at[CHUNK_ELEMENTS<T>];
};

template <typename T> __device__ __forceinline__ widened<T> widen_chunk(chunk c)
{
    if constexpr (sizeof(T) == sizeof(float)) {
        return {__uint_as_float(c.x), __uint_as_float(c.y), __uint_as_float(c.z),
                __uint_as_float(c.w)};
    } else {
        const float4 low = widen(packed<T>{c.x, c.y}), high = widen(packed<T>{c.z, c.w});
        return {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
    }
}

__device__ __forceinline__ uint32_t narrow_word(const widened<float> &v, int word)
{
    return __float_as_uint(v.at[word]);
}

__device__ __forceinline__ uint32_t narrow_word(const widened<__nv_bfloat16> &v, int word)
{
    const __nv_bfloat162 pair = __floats2bfloat162_rn(v.at[2 * word], v.at[2 * word + 1]);
    return reinterpret_cast<const uint32_t &>(pair);
}

__device__ __forceinline__ uint32_t narrow_word(const widened<__half> &v, int word)
{
    const __half2 pair = __floats2half2_rn(v.at[2 * word], v.at[2 * word + 1]);
    return reinterpret_cast<const uint32_t &>(pair);
}

template <typename T> __device__ __forceinline__ chunk narrow_chunk(const widened<T> &v)
{
    return {narrow_word(v, 0), narrow_word(v, 1), narrow_word(v, 2), narrow_word(v, 3)};
}

/* The L2 eviction policy for the lines that a load brings in. */
__device__ __forceinline__ uint64_t l2_policy(bool evict_first)
{
    uint64_t first, normal;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first));
    asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(normal));
    return evict_first ? first : normal;
}

/* For data that is read once: it is not allocated in L1, which is left to the weights. The L2
 * policy is explicit because, without one, this load is as slow on large tensors as evict_first. */
__device__ __forceinline__ chunk load_once(const chunk *from, uint64_t policy)
{
    chunk c;
    asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                 : "=r"(c.x), "=r"(c.y), "=r"(c.z), "=r"(c.w)
                 : "l"(from), "l"(policy));
    return c;
}

__host__ __device__ constexpr int divide_up(int count, int size)
{
    return (count + size - 1) / size;
}

#endif
