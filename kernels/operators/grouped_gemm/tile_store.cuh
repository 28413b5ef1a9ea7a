/* tile_store.cuh: stores a consumer warp's 16 rows of a tile, 64 columns at a time. They pass
 * through a panel in shared memory, so that they are written as whole cache lines. Rows past the
 * end of the tile's group are not stored, since they belong to the next group. */
#ifndef GROUPED_GEMM_TILE_STORE_CUH
#define GROUPED_GEMM_TILE_STORE_CUH

#include "common/hopper/tile.cuh"
#include "common/hopper/tma.cuh"
#include "common/lanes.cuh"
#include "tile_order.cuh"

constexpr int WARP_ROWS = 16, PANEL_FRAGMENTS = PANEL_HALVES / 16;

/* TMA clips a box only at the end of a dimension. So the map has two dimensions of rows, with the
 * same stride: (y, z) is row y + z - WARP_ROWS, for y < WARP_ROWS. A box that starts at y =
 * WARP_ROWS - r is clipped to r rows, and z is the row after its last. */
inline kb_status make_output_map(kb_call *call, CUtensorMap *map, const gemm_shape &s)
{
    const kb_tensor &c = call->tensors[C];
    const uintptr_t origin = uintptr_t(c.data) - sizeof(uint16_t) * WARP_ROWS * s.n;
    return make_tensor_map(
        call, map, reinterpret_cast<void *>(origin), c.dtype,
        {{s.n, 1, PANEL_HALVES}, {WARP_ROWS, s.n, WARP_ROWS}, {s.m + 1, s.n, 1}});
}

__device__ __forceinline__ void fill_panel(panel<WARP_ROWS> &to, const fragment *rounded)
{
    __syncwarp();
#pragma unroll
    for (int j = 0; j < PANEL_FRAGMENTS; j++)
        store_fragment<K_MAJOR>(to, 0, 16 * j, rounded[j]);
}

/* With TMA, which does not hold up the warp's next wgmma. Before anything else uses `through`, and
 * before the CTA exits, the warp must call wait_for_stores_to_read(). */
__device__ __forceinline__ void store_in_background(const CUtensorMap &c, tile_place at, int index,
                                                    const fragment *rounded,
                                                    panel<WARP_ROWS> &through)
{
    wait_for_stores_to_read();
    fill_panel(through, rounded + index * PANEL_FRAGMENTS);
    fence_for_async_reads();
    __syncwarp();
    const int row = uniform(int(threadIdx.x / WARP_SIZE)) * WARP_ROWS;
    const int rows = min(max(at.rows - row, 0), WARP_ROWS);
    if (is_elected_lane()) {
        store_box(c, &through, at.column + index * PANEL_HALVES, WARP_ROWS - rows,
                  at.row + row + rows);
        commit_stores();
    }
}

/* With ordinary stores, which finish sooner. */
__device__ __forceinline__ void store_at_once(uint16_t *c, int n, tile_place at, int index,
                                              const fragment *rounded, panel<WARP_ROWS> &through)
{
    fill_panel(through, rounded + index * PANEL_FRAGMENTS);
    __syncwarp();
    const int lane = int(threadIdx.x % WARP_SIZE);
    const int row = int(threadIdx.x / WARP_SIZE) * WARP_ROWS + lane / 8;
    const int column = at.column + index * PANEL_HALVES + lane % 8 * 8;
    const int rows_left = column < n ? at.rows - row : 0;
    uint4 *to = reinterpret_cast<uint4 *>(c + int64_t(at.row + row) * n + column);
#pragma unroll
    for (int down = 0; down < WARP_ROWS; down += 4) {
        const uint4 piece = load_piece(through, down + lane / 8, lane % 8);
        if (down < rows_left)
            __stcs(to + unsigned(down * n) / 8, piece);
    }
}

#endif
