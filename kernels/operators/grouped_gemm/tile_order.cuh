/* tile_order.cuh: numbers the tiles of all groups in one sequence, from the offsets on the device.
 *
 * A group's tiles start at its own first row. They are rasterised in bands of 16 tile rows, column
 * by column within a band. So the tiles in progress at one time cover a roughly square part of c
 * and share their loads in L2, and consecutive tiles mostly need the same columns of b. Every other
 * band runs from right to left, and so starts with the columns that the previous band left in
 * L2. */
#ifndef GROUPED_GEMM_TILE_ORDER_CUH
#define GROUPED_GEMM_TILE_ORDER_CUH

#include "common/lanes.cuh"
#include "grouped_gemm.h"

struct alignas(16) tile_place {
    int row, column, matrix;
    int rows; /* from `row` to the group's end, or NO_TILE */
};

constexpr int NO_TILE = -1;

/* A whole warp must call it. The warp scans 32 groups at a time, one in each lane. */
template <int ROWS, int COLUMNS> class tile_order
{
    static constexpr int LANES = 32, BAND = 16;

    const int32_t *offsets;
    const gemm_shape &shape;
    const int across = (shape.n + COLUMNS - 1) / COLUMNS;
    int first_group = -LANES;
    int begin = 0, end = 0, tiles_so_far = 0; /* this lane's group; an inclusive prefix sum */

    static __device__ __forceinline__ int tiles_down(int rows)
    {
        return int(unsigned(rows + ROWS - 1) / ROWS);
    }

    __device__ __forceinline__ void load_next_groups()
    {
        const int lane = int(threadIdx.x % LANES);
        first_group += LANES;
        begin = __ldg(offsets + min(first_group + lane, shape.groups));
        end = __ldg(offsets + min(first_group + lane + 1, shape.groups));
        int tiles = tiles_down(end - begin) * across;
#pragma unroll
        for (int distance = 1; distance < LANES; distance *= 2) {
            const int earlier = __shfl_up_sync(ALL_LANES, tiles, distance);
            tiles += lane >= distance ? earlier : 0;
        }
        tiles_so_far = __shfl_sync(ALL_LANES, tiles_so_far, LANES - 1) + tiles;
    }

  public:
    __device__ __forceinline__ tile_order(const int32_t *offsets, const gemm_shape &shape)
        : offsets(offsets), shape(shape)
    {
    }

    /* `index` must not decrease from one call to the next. */
    __device__ __forceinline__ tile_place find(int index)
    {
        unsigned reaching;
        while (!(reaching = __ballot_sync(ALL_LANES, index < tiles_so_far))) {
            if (first_group + LANES >= shape.groups)
                return {.rows = NO_TILE};
            load_next_groups();
        }
        const int owner = __ffs(int(reaching)) - 1;
        const int first_row = __shfl_sync(ALL_LANES, begin, owner);
        const int end_row = __shfl_sync(ALL_LANES, end, owner);
        const int down = tiles_down(end_row - first_row);
        const unsigned in_group =
            index - __shfl_sync(ALL_LANES, tiles_so_far, owner) + down * across;

        /* The last band takes the remainder, so it is 0.5 to 1.5 bands high. */
        const int last_band = max(down - BAND / 2, 0) / BAND;
        const int band = last_band ? min(int(in_group / (BAND * across)), last_band) : 0;
        const unsigned height = band == last_band ? down - band * BAND : BAND;
        const unsigned in_band = in_group - band * BAND * across;
        const int row = first_row + (band * BAND + int(in_band % height)) * ROWS;
        const int passed = int(in_band / height);
        const int column = (band % 2 ? across - 1 - passed : passed) * COLUMNS;
        return {row, column, shape.shared_b ? 0 : first_group + owner, end_row - row};
    }
};

#endif
