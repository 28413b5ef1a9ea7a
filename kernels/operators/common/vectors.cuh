/* vectors.cuh: four-element vectors, held as float4 in registers whatever their type in memory. */
#ifndef KB_COMMON_VECTORS_CUH
#define KB_COMMON_VECTORS_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>

constexpr int VECTOR = 4;

/* Four 16-bit elements as they are in memory. Converting them to fp32 stalls until the load has
 * completed, so keep them packed until they are needed. */
template <typename T> struct alignas(8) packed {
    static_assert(sizeof(T) == 2);
    uint32_t xy, zw;
};

template <typename T> __device__ __forceinline__ packed<T> load_packed(const T *from)
{
    return *reinterpret_cast<const packed<T> *>(from);
}

__device__ __forceinline__ float4 widen(packed<__nv_bfloat16> v)
{
    return {__uint_as_float(v.xy << 16), __uint_as_float(v.xy & 0xFFFF0000U),
            __uint_as_float(v.zw << 16), __uint_as_float(v.zw & 0xFFFF0000U)};
}

__device__ __forceinline__ float4 widen(packed<__half> v)
{
    const auto low = [](uint32_t bits) { return __half2float(__ushort_as_half(uint16_t(bits))); };
    return {low(v.xy), low(v.xy >> 16), low(v.zw), low(v.zw >> 16)};
}

__device__ __forceinline__ float4 load_vector(const float *from)
{
    return *reinterpret_cast<const float4 *>(from);
}

__device__ __forceinline__ void store_vector(float *to, float4 v)
{
    *reinterpret_cast<float4 *>(to) = v;
}

/* A compiler barrier, to be called after a thread's loads. Without it the compiler saves registers
 * by moving some loads below the first use of others, and the thread waits for memory twice. */
__device__ __forceinline__ void keep_loads_above()
{
    __syncwarp();
}

__device__ __forceinline__ float4 operator+(float4 a, float4 b)
{
    return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
}

__device__ __forceinline__ float4 operator*(float factor, float4 v)
{
    return {factor * v.x, factor * v.y, factor * v.z, factor * v.w};
}

__device__ __forceinline__ float add_dot(float sum, float4 a, float4 b)
{
    return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
}

/* `index` must be a compile-time constant, or the vector moves to local memory. */
__device__ __forceinline__ float element(float4 v, int index)
{
    return index == 0 ? v.x : index == 1 ? v.y : index == 2 ? v.z : v.w;
}

#endif
