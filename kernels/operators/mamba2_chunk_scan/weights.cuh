/* weights.cuh: cb[l,s] * exp(da[l] - da[s]) * dt[s] as A fragments, with few exponentials.
 *
 * Left of the diagonal, the decay from s to l is split at e, the last of the fragment's 16 tokens.
 * The decay from s to e comes from a table, and the decay from e to l is shared by the 16 columns.
 * Since da never rises, neither factor exceeds 1. Only a fragment on the diagonal needs an
 * exponential for each element. */
#ifndef MAMBA2_CHUNK_SCAN_WEIGHTS_CUH
#define MAMBA2_CHUNK_SCAN_WEIGHTS_CUH

#include "common/mamba2/tiles.cuh"

struct alignas(16) tile_tables {
    float da[TILE_CHUNK], dt[TILE_CHUNK];
    float weight_at_fragment_end[TILE_CHUNK];
    uint32_t skip_twice; /* the head's skip, in both halves of the word */
};

__device__ __forceinline__ float2 pair_at(const float *table, int token)
{
    return *reinterpret_cast<const float2 *>(table + token);
}

/* One warp calls it. Each pair of adjacent lanes holds the 16 tokens of one fragment. */
template <typename T>
__device__ __forceinline__ void fill_tables(tile_tables &tables, const lane_steps<T> &steps)
{
    const float at_end = steps.last_da_of(lane_index() | 1);
#pragma unroll
    for (int i = 0; i < LANE_TOKENS / 2; i++) {
        const int pair = lane_index() * LANE_TOKENS / 2 + i;
        reinterpret_cast<float2 *>(tables.da)[pair] = steps.da[i];
        reinterpret_cast<float2 *>(tables.dt)[pair] = steps.dt[i];
        reinterpret_cast<float2 *>(tables.weight_at_fragment_end)[pair] =
            weights_at(at_end, steps.da[i], steps.dt[i]);
    }
}

/* Here and in weigh_diagonal(), `first` is the fragment's first column, and `row_da` is da at this
 * thread's two rows. */
template <typename T>
__device__ __forceinline__ fragment weigh_left(fragment cb, const tile_tables &tables, int first,
                                               const float (&row_da)[2])
{
    const float at_end = tables.da[first + FRAGMENT_SIDE - 1];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const int token = first + i / 2 * 8 + lane_index() % 4 * 2;
        const float2 weights = pair_at(tables.weight_at_fragment_end, token);
        const float onward = decay(at_end, row_da[i % 2]);
        cb.pairs[i] =
            multiply_pairs<T>(cb.pairs[i], pack_pair<T>(weights.x * onward, weights.y * onward));
    }
    return cb;
}

/* A bit mask that keeps the chosen halves of a packed pair. */
__device__ __forceinline__ uint32_t pair_mask(bool low, bool high)
{
    return (low ? 0xFFFFU : 0) | (high ? 0xFFFF0000U : 0);
}

/* Above the diagonal, cb may be NaN and the decay infinite, so those elements are cleared with a
 * bit mask and not by multiplying. Adding skip to the diagonal gives the skip * x term for free. */
template <typename T>
__device__ __forceinline__ fragment weigh_diagonal(fragment cb, const tile_tables &tables,
                                                   int first, const float (&row_da)[2])
{
    const int row = lane_index() / 4, column = lane_index() % 4 * 2;
    const uint32_t seen = pair_mask(column <= row, column + 1 <= row);
    const uint32_t skip = tables.skip_twice & pair_mask(column == row, column + 1 == row);
    const auto weighed = [&](int i, uint32_t added) {
        const int token = first + i / 2 * 8 + column;
        const float2 weights =
            weights_at(row_da[i % 2], pair_at(tables.da, token), pair_at(tables.dt, token));
        return multiply_pairs<T>(cb.pairs[i], pack_pair<T>(weights.x, weights.y), added);
    };
    return {weighed(0, skip) & seen, weighed(1, 0), 0, weighed(3, skip) & seen};
}

#endif
