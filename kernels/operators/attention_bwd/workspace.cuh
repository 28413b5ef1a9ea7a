/* workspace.cuh: what the three kernels of `tuned` hand to each other. */
#ifndef ATTENTION_BWD_WORKSPACE_CUH
#define ATTENTION_BWD_WORKSPACE_CUH

#include "schedule.h"

constexpr float LOG2_E = 1.4426950408889634F;

/* Of a query tile: lse as a power of two, and dout.o. A row that is absent or sees nothing has an
 * lse of +infinity, which makes its p zero. Rows lie as term_slot() says. */
struct alignas(16) row_terms {
    float lse[TILE_ROWS], delta[TILE_ROWS];
};

/* Of each 16 rows, the four that a lane meets as columns of its accumulators lie together. */
__device__ __forceinline__ int term_slot(int row)
{
    return row / 16 * 16 + row / 2 % 4 * 4 + row / 8 % 2 * 2 + row % 2;
}

/* A tile of accumulators lies as a warpgroup holds it: float4 [width / 8][thread]. */
struct workspace {
    int *next_ticket, *next_turns;
    float *acc;
    row_terms *terms;
};

inline workspace workspace_of(const kb_call *call, const schedule &plan)
{
    char *base = static_cast<char *>(call->workspace);
    const workspace_layout at = workspace_layout_of(&plan);
    return {reinterpret_cast<int *>(base), reinterpret_cast<int *>(base) + 1,
            reinterpret_cast<float *>(base + at.sums_offset),
            reinterpret_cast<row_terms *>(base + at.terms_offset)};
}

/* Works out the row terms and zeroes the counters; and the accumulators too, unless they are
 * `ordered`. */
kb_status open_workspace(kb_call *call, const schedule &plan, bool ordered);

/* Scales the accumulators and rounds them into the gradients. */
kb_status round_sums(kb_call *call, const schedule &plan);

#endif
