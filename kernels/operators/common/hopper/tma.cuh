/* tma.cuh: TMA tensor maps, loads and stores. Dimensions and coordinates are given fastest first.
 * Out-of-bounds reads give zeros, and such writes are dropped. One thread issues each copy. */
#ifndef KB_HOPPER_TMA_CUH
#define KB_HOPPER_TMA_CUH

#include <cuda.h>

#include <initializer_list>

#include "barrier.cuh"
#include "kbench_math.h"

struct map_dimension {
    int64_t size, stride; /* in elements; strides after the first are multiples of 16 bytes */
    int box;              /* up to 256 */
};

/* Encodes a TMA tensor map, which the kernel must receive in a __grid_constant__ argument. With the
 * default swizzle a box's rows are at most 128 bytes, and are laid out as a panel of tile.cuh. */
inline kb_status make_tensor_map(kb_call *call, CUtensorMap *map, void *data, kb_dtype dtype,
                                 std::initializer_list<map_dimension> dimensions,
                                 CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_128B)
{
    /* Looked up through the runtime, so that the plug-in loads on a machine without libcuda. */
    static void *encode;
#if CUDART_VERSION >= 12050
    if (!encode)
        cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000,
                                         cudaEnableDefault);
#else
    if (!encode)
        cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &encode, cudaEnableDefault);
#endif
    if (!encode)
        return kb_fail(call, KB_UNSUPPORTED, "the driver has no TMA tensor maps");

    const int64_t width = kb_dtype_bytes(dtype);
    cuuint64_t sizes[5], stride_bytes[5];
    cuuint32_t box[5], steps[5] = {1, 1, 1, 1, 1}, rank = 0;
    for (const map_dimension &dimension : dimensions) {
        sizes[rank] = cuuint64_t(dimension.size);
        stride_bytes[rank] = cuuint64_t(dimension.stride * width);
        box[rank++] = cuuint32_t(dimension.box);
    }
    const CUtensorMapDataType type = dtype == KB_F32 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32
                                     : width == 4    ? CU_TENSOR_MAP_DATA_TYPE_UINT32
                                     : width == 2    ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                                     : CU_TENSOR_MAP_DATA_TYPE_UINT8;
    const CUresult result = reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(encode)(
        map, type, rank, data, sizes, stride_bytes + 1, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
        swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    if (result != CUDA_SUCCESS)
        return kb_fail(call, KB_FAILED, "the driver refused a TMA tensor map (code %d)",
                       int(result));
    return KB_OK;
}

/* A map of a dense tensor as a matrix with `columns` columns. A box is 128 bytes by `box_rows`. */
inline kb_status make_matrix_map(kb_call *call, CUtensorMap *map, const kb_tensor &tensor,
                                 int64_t columns, int box_rows)
{
    const int box_columns = int(128 / kb_dtype_bytes(tensor.dtype));
    return make_tensor_map(
        call, map, tensor.data, tensor.dtype,
        {{columns, 1, box_columns}, {kb_element_count(&tensor) / columns, columns, box_rows}});
}

/* Prefetches the descriptor, which the first copy would otherwise wait for. */
__device__ __forceinline__ void prefetch_map(const CUtensorMap &map)
{
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/* True in exactly one lane; the whole warp must call it. Unlike a test of the lane index,
 * elect.sync tells the compiler that a single thread issues the copies that follow. */
__device__ __forceinline__ bool is_elected_lane()
{
    uint32_t elected;
    asm volatile("{\n.reg .pred one;\nelect.sync _|one, 0xFFFFFFFF;\nselp.u32 %0, 1, 0, one;\n}"
                 : "=r"(elected));
    return elected;
}

#define KB_TMA_LOAD(rank, coordinates, ...)                                                        \
    asm volatile("cp.async.bulk.tensor." rank ".shared::cluster.global.mbarrier::complete_tx::"    \
                 "bytes [%0], [%1, " coordinates "], [%2];" ::"r"(shared_address(to)),             \
                 "l"(&map), "r"(shared_address(&done)), __VA_ARGS__                                \
                 : "memory")

/* The whole box counts towards the bytes that `done` expects, even the part that is out of
 * bounds. */
template <typename... Int>
__device__ __forceinline__ void load_box(void *to, const CUtensorMap &map, mbarrier &done,
                                         Int... at)
{
    const int c[4] = {int(at)...};
    if constexpr (sizeof...(at) == 2)
        KB_TMA_LOAD("2d", "{%3, %4}", "r"(c[0]), "r"(c[1]));
    else if constexpr (sizeof...(at) == 3)
        KB_TMA_LOAD("3d", "{%3, %4, %5}", "r"(c[0]), "r"(c[1]), "r"(c[2]));
    else
        KB_TMA_LOAD("4d", "{%3, %4, %5, %6}", "r"(c[0]), "r"(c[1]), "r"(c[2]), "r"(c[3]));
}

/* A bulk copy of contiguous bytes. The addresses and the size must be multiples of 16. */
__device__ __forceinline__ void load_bytes(void *to, const void *from, uint32_t bytes,
                                           mbarrier &done)
{
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1], %2, [%3];" ::"r"(shared_address(to)),
                 "l"(from), "r"(bytes), "r"(shared_address(&done))
                 : "memory");
}

#define KB_TMA_STORE(rank, coordinates, ...)                                                       \
    asm volatile("cp.async.bulk.tensor." rank ".global.shared::cta.bulk_group [%1, " coordinates   \
                 "], [%0];" ::"r"(shared_address(from)),                                           \
                 "l"(&map), __VA_ARGS__                                                            \
                 : "memory")

/* The threads that wrote `from` must first call fence_for_async_reads(), then synchronise with this
 * thread. */
template <typename... Int>
__device__ __forceinline__ void store_box(const CUtensorMap &map, const void *from, Int... at)
{
    const int c[4] = {int(at)...};
    if constexpr (sizeof...(at) == 2)
        KB_TMA_STORE("2d", "{%2, %3}", "r"(c[0]), "r"(c[1]));
    else if constexpr (sizeof...(at) == 3)
        KB_TMA_STORE("3d", "{%2, %3, %4}", "r"(c[0]), "r"(c[1]), "r"(c[2]));
    else
        KB_TMA_STORE("4d", "{%2, %3, %4, %5}", "r"(c[0]), "r"(c[1]), "r"(c[2]), "r"(c[3]));
}

/* Commits this thread's TMA stores as one bulk group. */
__device__ __forceinline__ void commit_stores()
{
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

/* Waits until all but this thread's last PENDING bulk groups have read their source in shared
 * memory. A CTA must wait for all of them before it exits. */
template <int PENDING = 0> __device__ __forceinline__ void wait_for_stores_to_read()
{
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

#endif
