/* chunks.cuh: what the two kernels of the chunked form share.
 *
 * Let S be the state on entry to a chunk, and E(m, i) each channel's product of the decays of
 * tokens m + 1 to i. Then:
 *     X   = V - (K E(start, i)) S
 *     R   = T X,                     T = (I + beta L)^-1 beta,  L[i,m] = k[i].k[m] E(m, i), m < i
 *     out = (Q E(start, i)) S + A T X,                          A[i,m] = q[i].k[m] E(m, i), m <= i
 *     S   = E(start, end) S + (K E(m, end))^T R
 * Every E is a running product of the decays themselves. There is no division by a decay and no
 * exp, so nothing overflows, even for a decay of zero.
 *
 * For near-fp32 accuracy, each operand is split into a high and a low bf16 part. A matrix product
 * is then three wgmmas: low * high, high * low and high * high. */
#ifndef GDN_PREFILL_CHUNKS_CUH
#define GDN_PREFILL_CHUNKS_CUH

#include "arguments.cuh"
#include "common/hopper/tile.cuh"

enum { HIGH, LOW, PARTS };

/* T and A T of one chunk, already swizzled for wgmma. Row m is column m of T, then that of A T. */
struct mixing {
    panel<CHUNK> parts[PARTS];
};
static_assert(sizeof(mixing) == MIXING_BYTES);

/* Returns bytes and not a `mixing`, since the workspace lacks a panel's 1024-byte alignment. */
__device__ __forceinline__ uint8_t *mixing_of(const prefill_args<float> &args, int sequence,
                                              int chunk)
{
    const int64_t index = int64_t(sequence) * args.shape.chunks + chunk;
    return static_cast<uint8_t *>(args.workspace) + index * MIXING_BYTES;
}

/* The elements that a lane has in one fragment. As bf16 they also fill a 16-byte piece of a
 * panel. */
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

/* Stores the high and the low parts in two consecutive panels of ROWS rows. */
template <int ROWS>
__device__ __forceinline__ void store_split(void *to, int row, int piece, const float *values)
{
    fragment parts[PARTS];
    split(values, parts);
    store_piece(to, row, piece, parts[HIGH]);
    store_piece(static_cast<uint8_t *>(to) + sizeof(panel<ROWS>), row, piece, parts[LOW]);
}

#endif
