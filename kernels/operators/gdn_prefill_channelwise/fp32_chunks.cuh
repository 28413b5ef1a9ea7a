/* fp32_chunks.cuh: what the two kernels of the chunked form share in fp32.
 *
 * For near-fp32 accuracy, each operand is split into a high and a low bf16 part. A matrix product
 * is then three wgmmas: low * high, high * low and high * high. */
#ifndef GDN_PREFILL_FP32_CHUNKS_CUH
#define GDN_PREFILL_FP32_CHUNKS_CUH

#include "chunks.cuh"

enum { HIGH, LOW, PARTS };

/* T and A T of one chunk, already swizzled for wgmma. Row m is column m of T, then that of A T. */
struct mixing {
    panel<CHUNK> parts[PARTS];
};
static_assert(sizeof(mixing) == FP32_CHUNK_BYTES);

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
