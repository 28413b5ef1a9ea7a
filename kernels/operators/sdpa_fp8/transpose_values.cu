/* Bound by memory bandwidth. FP8 wgmma takes only K-major operands, so P V needs v transposed, with
 * keys along each row. Transposing once here, and not in each CTA that uses a tile, saves a third
 * of the main kernel's shared-memory traffic.
 *
 * Each head becomes slabs of 32 keys, already swizzled for shared memory and padded with zeros. A
 * thread moves 16 keys of 4 channels. */
#include "common/hopper/launch.cuh"
#include "common/hopper/wgmma_e4m3.cuh"
#include "geometry.h"

constexpr int SLAB_THREADS = 2 * HEAD / 4, TRANSPOSING_THREADS = 256;

/* Permutes the channels so that every 8 of a thread's accumulators in a row are 8 adjacent channels
 * of o, which the epilogue stores as one vector. */
static __device__ __forceinline__ int row_of_channel(int channel)
{
    return channel / 32 * 32 + channel % 8 / 2 * 8 + channel % 32 / 8 * 2 + channel % 2;
}

static __device__ __forceinline__ uint32_t gather_bytes(uint32_t a, uint32_t b, uint32_t c,
                                                        uint32_t d, int byte)
{
    const uint32_t of_each = 0x40 + 0x11 * uint32_t(byte);
    return __byte_perm(__byte_perm(a, b, of_each), __byte_perm(c, d, of_each), 0x5410);
}

static __global__ void sdpa_fp8_transpose(const uint32_t *v, slab<HEAD> *slabs, float *amax_o,
                                          int64_t slab_count, int sk, int hk)
{
    const int64_t thread = int64_t(blockIdx.x) * TRANSPOSING_THREADS + threadIdx.x;
    const int64_t number = thread / SLAB_THREADS;
    if constexpr (HOPPER_CODE)
        allow_next_launch();
    if (thread == 0) {
        *amax_o = 0;
        *reinterpret_cast<uint32_t *>(slabs + slab_count) = 0;
    }
    if (number >= slab_count)
        return;
    const int slabs_of_head = sdpa_padded_keys(sk) / SLAB_BYTES;
    const int head = int(number / slabs_of_head), half = int(threadIdx.x % 2);
    const int first_key = int(number % slabs_of_head) * SLAB_BYTES + 16 * half;
    const int word = int(threadIdx.x % SLAB_THREADS / 2);
    const uint32_t *from =
        v + ((int64_t(head / hk) * sk + first_key) * hk + head % hk) * (HEAD / 4) + word;
    uint32_t keys[16];
#pragma unroll
    for (int i = 0; i < 16; i++)
        keys[i] = first_key + i < sk ? __ldg(from + int64_t(i) * hk * (HEAD / 4)) : 0;
#pragma unroll
    for (int byte = 0; byte < 4; byte++) {
        uint32_t piece[4]; /* in the order of pack_e4m3_fragment() */
#pragma unroll
        for (int t = 0; t < 4; t++)
            piece[t] =
                gather_bytes(keys[2 * t], keys[2 * t + 1], keys[2 * t + 8], keys[2 * t + 9], byte);
        slabs[number].piece(row_of_channel(4 * word + byte), half) = {piece[0], piece[1], piece[2],
                                                                      piece[3]};
    }
}

kb_status sdpa_fp8_transpose_values(kb_call *call)
{
    const sdpa_shape s = sdpa_shape_of(call);
    const int64_t slabs = sdpa_transposed_bytes(&s) / int64_t(sizeof(slab<HEAD>));
    const int64_t blocks = (slabs * SLAB_THREADS + TRANSPOSING_THREADS - 1) / TRANSPOSING_THREADS;
    sdpa_fp8_transpose<<<unsigned(blocks), TRANSPOSING_THREADS, 0, cudaStream_t(call->stream)>>>(
        static_cast<const uint32_t *>(call->tensors[V].data),
        static_cast<slab<HEAD> *>(call->workspace),
        static_cast<float *>(call->tensors[AMAX_O].data), slabs, s.mask.sk, s.hk);
    return kb_cuda_status(call, cudaGetLastError());
}
