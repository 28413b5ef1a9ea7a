/* tma.cuh: the bulk copy engine. Dimensions and coordinates are given fastest first. Reads outside
 * a tensor give zeros, and writes outside it are dropped. One thread issues each copy. */
#ifndef KB_HOPPER_TMA_CUH
#define KB_HOPPER_TMA_CUH

#include <cuda.h>

#include <initializer_list>

#include "barrier.cuh"
#include "kbench_math.h"

struct map_dimension {
    int64_t size, stride; /* in elements; the fastest has stride 1, the others 16-byte multiples */
    int box;              /* up to 256 */
};

/* Describes a tensor to the copy engine; pass the map inside a __grid_constant__ argument. With the
 * default swizzle a box's rows are 128 bytes at most, and land as tile.cuh describes. */
inline kb_status make_tensor_map(kb_call *call, CUtensorMap *map, void *data, kb_dtype dtype,
                                 std::initializer_list<map_dimension> dimensions,
                                 CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_128B)
{
    /* Asked of the runtime, so that a plug-in loads where there is no driver to link with. */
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
        return kb_fail(call, KB_UNSUPPORTED, "the driver has no tensor maps");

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
        return kb_fail(call, KB_FAILED, "the driver refused a tensor map (code %d)", int(result));
    return KB_OK;
}

/* A dense tensor seen as a matrix of `columns`, in boxes of 128 bytes by `box_rows`. */
inline kb_status make_matrix_map(kb_call *call, CUtensorMap *map, const kb_tensor &tensor,
                                 int64_t columns, int box_rows)
{
    const int box_columns = int(128 / kb_dtype_bytes(tensor.dtype));
    return make_tensor_map(
        call, map, tensor.data, tensor.dtype,
        {{columns, 1, box_columns}, {kb_element_count(&tensor) / columns, columns, box_rows}});
}

/* Fetches the map itself, which the first copy would otherwise wait for. */
__device__ __forceinline__ void prefetch_map(const CUtensorMap &map)
{
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/* True in one lane of a whole warp. Unlike a test of the lane's number, it tells the compiler that
 * the copies behind it have a single issuer. */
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

/* The whole box counts towards `done`, even where it lies outside the tensor. */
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

/* Contiguous bytes, with addresses and size in multiples of 16. */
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

/* The writers of `from` have called fence_for_async_reads() and then met this thread. */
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

/* Closes this thread's group of stores. */
__device__ __forceinline__ void commit_stores()
{
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

/* Until all but this thread's last PENDING groups have read their shared memory. A block must
 * wait for them all before it ends. */
template <int PENDING = 0> __device__ __forceinline__ void wait_for_stores_to_read()
{
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

#endif
