/* chunks.cuh: what the two kernels of the chunked form share.
 *
 * With S the state on entry to a chunk, and E(m, i) the product of the decays after token m up to
 * token i, for each channel:
 *     X   = V - (K E(start, i)) S
 *     R   = T X,                     T = (I + beta L)^-1 beta,  L[i,m] = k[i].k[m] E(m, i), m < i
 *     out = (Q E(start, i)) S + A T X,                          A[i,m] = q[i].k[m] E(m, i), m <= i
 *     S   = E(start, end) S + (K E(m, end))^T R
 * Every E is a running product of the decays themselves. Nothing is divided by one and no exp is
 * taken, so a decay of zero is as safe as any other, and no chunk needs a guard.
 *
 * The tensor cores get each operand as the sum of two bf16, and take three products for one. */
#ifndef GDN_PREFILL_CHUNKS_CUH
#define GDN_PREFILL_CHUNKS_CUH

#include "arguments.cuh"
#include "common/hopper/tile.cuh"

enum { HIGH, LOW, PARTS };

/* Row m is column m of T and then of A T, swizzled as the tensor cores will read it. */
struct mixing {
    panel<CHUNK> parts[PARTS];
};
static_assert(sizeof(mixing) == MIXING_BYTES);

/* As bytes, since the workspace is not aligned as a panel is. */
__device__ __forceinline__ uint8_t *mixing_of(const prefill_args &args, int sequence, int chunk)
{
    const int64_t index = int64_t(sequence) * args.shape.chunks + chunk;
    return static_cast<uint8_t *>(args.workspace) + index * MIXING_BYTES;
}

/* A fragment's worth of floats, which is also one 16-byte piece of a panel's row. */
constexpr int PIECE = 8;

__device__ __forceinline__ void split(const float *values, fragment (&parts)[PARTS])
{
    parts[HIGH] = pack_fragment<__nv_bfloat16>(values);
#pragma unroll
    for (int i = 0; i < PIECE / 2; i++) {
        const float2 high = unpack_pair<__nv_bfloat16>(parts[HIGH].pairs[i]);
        parts[LOW].pairs[i] =
            pack_pair<__nv_bfloat16>(values[2 * i] - high.x, values[2 * i + 1] - high.y);
    }
}

__device__ __forceinline__ void store_piece(void *to, int row, int piece, fragment f)
{
    static_cast<uint4 *>(to)[row * (PANEL_ROW_BYTES / 16) + (piece ^ row % 8)] = {
        f.pairs[0], f.pairs[1], f.pairs[2], f.pairs[3]};
}

/* Into two panels of ROWS that follow each other. */
template <int ROWS>
__device__ __forceinline__ void store_split(void *to, int row, int piece, const float *values)
{
    fragment parts[PARTS];
    split(values, parts);
    store_piece(to, row, piece, parts[HIGH]);
    store_piece(static_cast<uint8_t *>(to) + sizeof(panel<ROWS>), row, piece, parts[LOW]);
}

#endif
