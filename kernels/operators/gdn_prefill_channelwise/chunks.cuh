/* chunks.cuh: the chunked form. A first kernel solves all chunks in parallel, and a second sweeps
 * through them in order with the state.
 *
 * Let S be the state on entry to a chunk, and E(m, i) each channel's product of the decays of
 * tokens m + 1 to i. Then:
 *     X   = V - (K E(start, i)) S
 *     R   = T X,                     T = (I + beta L)^-1 beta,  L[i,m] = k[i].k[m] E(m, i), m < i
 *     out = (Q E(start, i)) S + A T X,                          A[i,m] = q[i].k[m] E(m, i), m <= i
 *     S   = E(start, end) S + (K E(m, end))^T R
 * Every E is a product of the decays themselves. There is no division by a decay and no exp, so
 * nothing overflows, even for a decay of zero. */
#ifndef GDN_PREFILL_CHUNKS_CUH
#define GDN_PREFILL_CHUNKS_CUH

#include "arguments.cuh"
#include "common/hopper/tile.cuh"

/* A chunk's part of the workspace. Returns bytes and not a struct of panels, since the workspace
 * lacks a panel's 1024-byte alignment. */
template <typename T>
__device__ __forceinline__ uint8_t *solved_chunk(const prefill_args<T> &args, int sequence,
                                                 int chunk)
{
    constexpr int BYTES = std::is_same_v<T, bf16> ? BF16_CHUNK_BYTES : FP32_CHUNK_BYTES;
    return static_cast<uint8_t *>(args.workspace) +
           (int64_t(sequence) * args.shape.chunks + chunk) * BYTES;
}

/* The chunk that a CTA of the solve takes. The first chunks are solved last, so that the sweep
 * finds their data still in L2. */
struct chunk_to_solve {
    int sequence, chunk, tokens;
    int64_t first_token;

    __device__ __forceinline__ chunk_to_solve(const prefill_shape &s, int cta)
        : sequence(cta % s.sequences), chunk(s.chunks - 1 - cta / s.sequences),
          tokens(min(CHUNK, s.t - chunk * CHUNK)),
          first_token(int64_t(sequence) * s.t + chunk * CHUNK)
    {
    }
};

/* A 16-byte piece of a panel, in shared or in global memory. */
__device__ __forceinline__ uint4 &piece_of(void *panel_bytes, int row, int piece)
{
    return static_cast<uint4 *>(panel_bytes)[row * (PANEL_ROW_BYTES / 16) + (piece ^ row % 8)];
}

__device__ __forceinline__ void store_piece(void *to, int row, int piece, fragment f)
{
    piece_of(to, row, piece) = {f.pairs[0], f.pairs[1], f.pairs[2], f.pairs[3]};
}

#endif
