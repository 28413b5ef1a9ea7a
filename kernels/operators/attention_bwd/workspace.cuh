/* workspace.cuh: the data that the three kernels of `tuned` pass to each other. */
#ifndef ATTENTION_BWD_WORKSPACE_CUH
#define ATTENTION_BWD_WORKSPACE_CUH

#include "schedule.h"

constexpr float LOG2_E = 1.4426950408889634F;

/* For each row of a query tile: lse in base 2, and delta = dout.o. A row that is out of bounds or
 * sees no key has an lse of +infinity, which makes its p zero. term_slot() gives the rows'
 * order. */
struct alignas(16) row_terms {
    float lse[TILE_ROWS], delta[TILE_ROWS];
};

/* Of every 16 queries, a lane has four as columns of its accumulators. This order makes those four
 * adjacent, so that the lane reads them as one float4. */
__device__ __forceinline__ int term_slot(int row)
{
    return row / 16 * 16 + row / 2 % 4 * 4 + row / 8 % 2 * 2 + row % 2;
}

/* Each tile of `acc` keeps the warpgroup's accumulator layout: float4 [width / 8][thread]. */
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

/* Computes the row terms and zeroes the counters. It also zeroes `acc`, unless `ordered`, where the
 * first partial result of each tile overwrites it. */
kb_status open_workspace(kb_call *call, const schedule &plan, bool ordered);

/* Scales the accumulators and rounds them into the gradients. */
kb_status round_sums(kb_call *call, const schedule &plan);

#endif
