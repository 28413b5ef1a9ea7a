/* bf16_chunks.cuh: what the two kernels of the chunked form share in bf16.
 *
 * With one wgmma to a product, the sweep would wait for any other work on its SM. So the solve does
 * all that does not depend on the state. In the terms of chunks.cuh, with K' = K E(start, i):
 *     R   = T V   + (-T K') S
 *     out = A T V + (Q E(start, i) - A T K') S
 * R and out are then one matrix product, and the update of S is a second. */
#ifndef GDN_PREFILL_BF16_CHUNKS_CUH
#define GDN_PREFILL_BF16_CHUNKS_CUH

#include <stddef.h>

#include "chunks.cuh"

/* A chunk is cut into spans. The 2 CHUNK results of the first product are in the order: a span's R,
 * that span's out, the next span's R, and so on. */
constexpr int SPAN = 8, SPANS = CHUNK / SPAN, KEY_PANELS = CHUNKED_KEY / PANEL_HALVES;

/* The B operands of one chunk, already swizzled for wgmma. */
struct chunk_operands {
    panel<2 * CHUNK> times_state[KEY_PANELS]; /* a row for each result */
    panel<CHUNK> times_values;                /* a column for each result */
    panel<CHUNK> to_end[KEY_PANELS];          /* K E(m, end), a row for each token */
    float across[CHUNKED_KEY];                /* E(start, end), in the order of across_index() */
};
static_assert(offsetof(chunk_operands, across) + sizeof(float[CHUNKED_KEY]) == BF16_CHUNK_BYTES);

/* Puts four channels of one thread's accumulators side by side, for a 16-byte load. */
__device__ __forceinline__ int across_index(int channel)
{
    return channel / 16 * 16 + channel % 8 / 2 * 4 + channel / 8 % 2 * 2 + channel % 2;
}

#endif
