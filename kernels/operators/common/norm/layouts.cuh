/* layouts.cuh: how each shape is mapped to threads. The thresholds come from sweeps on an H200. */
#ifndef KB_COMMON_NORM_LAYOUTS_CUH
#define KB_COMMON_NORM_LAYOUTS_CUH

#include "backward.cuh"
#include "forward.cuh"
#include "norm.h"

constexpr int BLOCK_COLUMNS = BACKWARD_MAX_THREADS * THREAD_COLUMNS;

inline int row_chunks_of(const norm_shape &shape)
{
    return int(shape.n * kb_dtype_bytes(shape.dtype) / sizeof(chunk));
}

/* If the output fits, the inputs are read as evict_first to leave L2 to it. A larger output streams
 * up to 10% faster when the inputs have normal priority. */
inline bool output_fits_l2(const norm_shape &shape)
{
    return int64_t(shape.m) * row_chunks_of(shape) * int64_t(sizeof(chunk)) < 40 * MIB;
}

inline int whole_warps(int threads)
{
    return divide_up(threads, WARP_SIZE) * WARP_SIZE;
}

struct forward_layout {
    int chunks; /* per thread */
    int row_threads, block_rows, rows_ahead;
};

/* Fewer chunks per thread cut latency, and more keep more rows in flight on each SM. layer_norm has
 * two reductions, so it gains most from a row that fits one warp and needs no barrier. */
inline int forward_chunks(const norm_shape &shape, bool centred)
{
    const int row_chunks = row_chunks_of(shape);
    if (!centred)
        return row_chunks <= 512 ? 2 : row_chunks <= 2048 ? 4 : 8;
    if (shape.n <= 1024)
        return row_chunks <= 64 ? 2 : row_chunks <= 128 ? 4 : 8;
    return row_chunks <= 640 ? 2 : row_chunks <= 1024 ? 4 : 8;
}

/* Long rows are prefetched: an SM holds so few that DRAM would idle during their reductions. */
inline forward_layout forward_layout_of(const norm_shape &shape, bool centred)
{
    const int row_chunks = row_chunks_of(shape), chunks = forward_chunks(shape, centred);
    const int threads = whole_warps(divide_up(row_chunks, chunks));
    const bool is_long = row_chunks > (centred ? 1280 : 2048);
    return {.chunks = chunks,
            .row_threads = threads,
            .block_rows = threads == WARP_SIZE ? 8 : divide_up(96, threads),
            .rows_ahead = is_long ? int(4 * MIB / (row_chunks * sizeof(chunk))) : 0};
}

struct backward_layout {
    int cluster_blocks, team_threads, teams, rows_ahead;
};

/* Large 16-bit inputs are prefetched: one row in flight per team is too little to keep DRAM
 * busy. */
inline backward_layout backward_layout_with(const norm_shape &shape, int cluster_blocks)
{
    const bool prefetches = shape.dtype != KB_F32 && !output_fits_l2(shape);
    const int threads = whole_warps(divide_up(shape.n, cluster_blocks * THREAD_COLUMNS));
    const int teams = BACKWARD_MAX_THREADS / threads;
    return {.cluster_blocks = cluster_blocks,
            .team_threads = threads,
            .teams = teams < MAX_TEAMS ? teams : MAX_TEAMS,
            .rows_ahead = prefetches ? int(MIB / (row_chunks_of(shape) * sizeof(chunk))) : 0};
}

/* Clusters of two CTAs halve the number of partial sums. Larger clusters leave some SMs unused, so
 * they are only for rows that need them, or that would otherwise leave many threads idle. */
inline backward_layout backward_layout_of(const norm_shape &shape, bool has_clusters)
{
    if (!has_clusters || shape.n < 1024)
        return backward_layout_with(shape, 1);
    int blocks = 2;
    while (shape.n > blocks * BLOCK_COLUMNS)
        blocks *= 2;
    const backward_layout least = backward_layout_with(shape, blocks);
    const bool is_sparse = least.teams * shape.n / blocks < BLOCK_COLUMNS * 3 / 4;
    const bool widens = is_sparse && shape.dtype != KB_F32 && blocks < MAX_CLUSTER_BLOCKS;
    const backward_layout wider = backward_layout_with(shape, 2 * blocks);
    return widens && wider.teams > 2 * least.teams ? wider : least;
}

#endif
