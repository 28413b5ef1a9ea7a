/* epilogue.cuh: normalises a tile's accumulators, and writes o, lse and amax_o. */
#ifndef SDPA_FP8_EPILOGUE_CUH
#define SDPA_FP8_EPILOGUE_CUH

#include "softmax.cuh"
#include "tile_order.cuh"

struct attention_outputs {
    void *o;
    float *amax_o, *lse;
    const float *descale_v, *scale_o;
    kb_dtype dtype;
    int sq, hq;
};

/* Stores a thread's part of one row: 8 adjacent channels of every 32. See row_of_channel() in
 * transpose_values.cu. */
template <kb_dtype TYPE>
__device__ __forceinline__ void store_row(void *o, int64_t first, const float (&acc)[HEAD / 2],
                                          int row, float factor)
{
    using half_type = std::conditional_t<TYPE == KB_F16, __half, __nv_bfloat16>;
#pragma unroll
    for (int j = 0; j < HEAD / 32; j++) {
        float x[8];
#pragma unroll
        for (int i = 0; i < 8; i++)
            x[i] = factor * acc[16 * j + i / 2 * 4 + 2 * row + i % 2];
        const int64_t eight = first / 8 + 4 * j + threadIdx.x % 4;
        if constexpr (TYPE == KB_E4M3)
            static_cast<uint2 *>(o)[eight] = {pack_e4m3(x[0], x[1], x[2], x[3]),
                                              pack_e4m3(x[4], x[5], x[6], x[7])};
        else {
            const fragment f = pack_fragment<half_type>(x);
            static_cast<uint4 *>(o)[eight] = {f.pairs[0], f.pairs[1], f.pairs[2], f.pairs[3]};
        }
    }
}

/* Writes a thread's two rows, `query` and `query` + 8. */
__device__ __forceinline__ void write_outputs(const attention_outputs &to, const consumer_tile &at,
                                              int query, const float (&acc)[HEAD / 2],
                                              const running_softmax &softmax)
{
    const float descale_v = __ldg(to.descale_v), scale_o = __ldg(to.scale_o);
    const float totals[2] = {lane_sum<4>(softmax.total[0]), lane_sum<4>(softmax.total[1])};
    float amax = 0;
#pragma unroll
    for (int row = 0; row < 2; row++, query += 8) {
        if (query >= to.sq)
            continue;
        const float to_mean = totals[row] > 0 ? __fdividef(descale_v, totals[row]) : 0;
        float largest = 0;
#pragma unroll
        for (int i = 0; i < HEAD / 2; i++)
            largest = row_of_sum(i) == row ? fmaxf(largest, fabsf(acc[i])) : largest;
        amax = fmaxf(amax, largest * fabsf(to_mean));
        const int64_t first = ((int64_t(at.sequence) * to.sq + query) * to.hq + at.head) * HEAD;
        if (to.dtype == KB_BF16)
            store_row<KB_BF16>(to.o, first, acc, row, to_mean * scale_o);
        else if (to.dtype == KB_F16)
            store_row<KB_F16>(to.o, first, acc, row, to_mean * scale_o);
        else
            store_row<KB_E4M3>(to.o, first, acc, row, to_mean * scale_o);
        if (to.lse && threadIdx.x % 4 == 0)
            to.lse[(int64_t(at.sequence) * to.hq + at.head) * to.sq + query] =
                (__log2f(totals[row]) - softmax.shift[row]) * float(M_LN2);
    }
    const uint32_t bits = __reduce_max_sync(ALL_LANES, __float_as_uint(amax));
    if (threadIdx.x % WARP_SIZE == 0)
        atomicMax(reinterpret_cast<uint32_t *>(to.amax_o), bits);
}

#endif
