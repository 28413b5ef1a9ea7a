/* bf16_chunks.cuh: what the two kernels of the chunked form share in bf16.
 *
 * With one wgmma to a product, the sweep would wait for any other work on its SM. So the solve does
 * all that does not depend on the state. In the terms of chunks.cuh, with K' = K E(start, i):
 *     R   = T V   + (-T K') S
 *     out = A T V + (Q E(start, i) - A T K') S
 * R and out are then one matrix product, and the update of S is a second.
 *
 * With decays near 1 the state sums hundreds of tokens, and operands rounded to bf16 would lose too
 * much. So the state, R, and the operands that they meet are rounded to fp16. To fit fp16's range,
 * each row of them is first divided by a power of two, its scale. V stays in bf16, so T and A T
 * are split into a high and a low bf16 part instead.
 *
 * A decay near 0 can erase the elements that set a scale, and leave only those that underflowed. So
 * S is held with the decay of the chunk's first token already applied: here, `start` and `end` lie
 * just after the decays of this chunk's first token and of the next chunk's. */
#ifndef GDN_PREFILL_BF16_CHUNKS_CUH
#define GDN_PREFILL_BF16_CHUNKS_CUH

#include <stddef.h>

#include "chunks.cuh"

/* A chunk is cut into spans. The 2 CHUNK results of the first product are in the order: a span's R,
 * that span's out, the next span's R, and so on. */
constexpr int SPAN = 8, SPANS = CHUNK / SPAN, KEY_PANELS = CHUNKED_KEY / PANEL_HALVES;

/* An mma step sums over 16 tokens. A row of T or A T takes each step twice, once for each part. */
constexpr int TOKEN_STEPS = CHUNK / 16, MIXING_STEPS = 2 * TOKEN_STEPS;

/* The B operands of one chunk, already swizzled for wgmma. A row in fp16 has elements below 2. The
 * scale of a row of `to_end` is not stored: its token's R is multiplied by it instead. */
struct chunk_operands {
    panel<2 * CHUNK> times_state[KEY_PANELS]; /* fp16, a row for each result */
    panel<2 * CHUNK> times_values;            /* bf16, the same rows: high parts, then low parts */
    panel<CHUNK> to_end[KEY_PANELS];          /* fp16, K E(m, end), a row for each token */
    float across[CHUNKED_KEY];                /* E(start, end), in the order of factor_index() */
    float scales[2 * CHUNK];                  /* of the rows of times_state, in that order too */
    /* For V = 0, no new element of S, and no R, exceeds the sum of these times the L1 norm of its
     * column of S. */
    float gains[SPANS];
};
static_assert(offsetof(chunk_operands, gains) + 128 == BF16_CHUNK_BYTES); /* whole cache lines */

/* Puts the factors for four of a thread's accumulator columns side by side, for one load. */
__device__ __forceinline__ int factor_index(int column)
{
    return column / 16 * 16 + column % 8 / 2 * 4 + column / 8 % 2 * 2 + column % 2;
}

/* Rounds down to a power of two. A subnormal number gives 0. */
__device__ __forceinline__ float scale_of(float magnitude)
{
    return __uint_as_float(__float_as_uint(magnitude) & 0x7F800000U);
}

/* Exact, by negating the exponent. A scale of 0 gives 2^127. */
__device__ __forceinline__ float inverse_of(float scale)
{
    return __uint_as_float(0x7F000000U - __float_as_uint(scale));
}

#endif
