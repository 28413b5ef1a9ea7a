/* The untimed forward pass on a GPU, where the loop of draw.c would take minutes. It uses mma.sync
 * and not wgmma, so that the peers can run on Ampere too.
 *
 * Each warp owns 16 queries and keeps their online softmax. The eight warps of a CTA share the key
 * and value tiles, which are double-buffered with cp.async. */
#include "attention_bwd.h"
#include "common/hopper/launch.cuh"
#include "common/hopper/tile.cuh"
#include "common/mma.cuh"

namespace
{

using bf16 = __nv_bfloat16;
constexpr int THREADS = 256, BLOCK_QUERIES = THREADS / WARP_SIZE * 16, TILE_KEYS = 64;

struct forward_args {
    bwd_shape shape;
    const bf16 *q, *k, *v;
    bf16 *o;
    float *lse;
};

template <int KEY, int VALUE> struct stages {
    panel<TILE_KEYS> k[2][KEY / PANEL_HALVES], v[2][VALUE / PANEL_HALVES];
};

/* acc[16 x 16] += a * the transpose of b */
__device__ __forceinline__ void add_product(float *acc, const fragment &a, const fragment &b)
{
#pragma unroll
    for (int half = 0; half < 2; half++, acc += 4)
        mma_bf16(acc, a.pairs, {b.pairs[half], b.pairs[half + 2]});
}

/* Rows past the end of the sequence repeat the last key, and their scores are masked later. */
template <int PANELS>
__device__ __forceinline__ void start_copy(panel<TILE_KEYS> (&to)[PANELS], const bf16 *from,
                                           const bwd_shape &s, row_place first)
{
    constexpr int PIECES = PANELS * PANEL_HALVES / 8;
#pragma unroll
    for (int round = 0; round < TILE_KEYS * PIECES / THREADS; round++) {
        const int i = round * THREADS + int(threadIdx.x), row = i / PIECES, piece = i % PIECES;
        const int64_t key = key_row(&s, first.batch, min(first.token + row, s.sk - 1), first.head);
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(
                         to[piece / 8].piece_address(row, piece % 8)),
                     "l"(from + (key * PIECES + piece) * 8)
                     : "memory");
    }
}

/* The online softmax, in base 2, of one of a lane's two rows. Each of the row's four lanes holds a
 * part of `total`. */
struct running_softmax {
    float largest = -1e30F, total = 0;

    /* Turns the row's scores into weights, and rescales its accumulators to match. */
    template <int COUNT>
    __device__ __forceinline__ void absorb(int lower, float (&scores)[TILE_KEYS / 2],
                                           float (&acc)[COUNT])
    {
        float raised = largest;
#pragma unroll
        for (int i = 0; i < TILE_KEYS / 4; i++)
            raised = fmaxf(raised, scores[i / 2 * 4 + 2 * lower + i % 2]);
        raised = fmaxf(raised, __shfl_xor_sync(0xFFFFFFFFU, raised, 1));
        raised = fmaxf(raised, __shfl_xor_sync(0xFFFFFFFFU, raised, 2));
        const float kept = exp2f(largest - raised);
        largest = raised;
        total *= kept;
#pragma unroll
        for (int i = 0; i < TILE_KEYS / 4; i++) {
            float &score = scores[i / 2 * 4 + 2 * lower + i % 2];
            total += score = exp2f(score - raised);
        }
#pragma unroll
        for (int i = 0; i < COUNT / 2; i++)
            acc[i / 2 * 4 + 2 * lower + i % 2] *= kept;
    }

    template <int COUNT>
    __device__ __forceinline__ void finish(const forward_args &args, row_place at, int lower,
                                           const float (&acc)[COUNT])
    {
        total += __shfl_xor_sync(0xFFFFFFFFU, total, 1);
        total += __shfl_xor_sync(0xFFFFFFFFU, total, 2);
        const bwd_shape *s = &args.shape;
        if (at.token >= s->sq)
            return;
        const float share = total > 0 ? 1 / total : 0;
        uint32_t *o = reinterpret_cast<uint32_t *>(args.o) +
                      query_row(s, at.batch, at.token, at.head) * COUNT + threadIdx.x % 4;
#pragma unroll
        for (int j = 0; j < COUNT / 4; j++)
            o[4 * j] =
                pack_pair<bf16>(share * acc[4 * j + 2 * lower], share * acc[4 * j + 2 * lower + 1]);
        if (threadIdx.x % 4 == 0)
            args.lse[lse_index(s, at.batch, at.token, at.head)] =
                (largest + log2f(total)) * float(M_LN2);
    }
};

} // namespace

template <int KEY, int VALUE>
static __global__ void __launch_bounds__(THREADS) attention_bwd_forward(const forward_args args)
{
    const bwd_shape s = args.shape;
    auto &tiles = shared_memory_as<stages<KEY, VALUE>>();
    const int batch = int(blockIdx.z), head = int(blockIdx.y), lane = int(threadIdx.x % 32);
    const int first_query = int(blockIdx.x) * BLOCK_QUERIES;
    const int query = first_query + int(threadIdx.x / WARP_SIZE) * 16 + lane / 4;
    const token_range keys = mask_keys_of(s.mask, first_query, BLOCK_QUERIES);
    const float scale_log2 = float(s.scale * M_LOG2E);

    fragment q[KEY / 16];
#pragma unroll
    for (int i = 0; i < KEY / 4; i++) {
        const int64_t row = query_row(&s, batch, min(query + i % 2 * 8, s.sq - 1), head);
        q[i / 4].pairs[i % 4] =
            reinterpret_cast<const uint32_t *>(args.q + row * KEY)[i / 2 * 4 + lane % 4];
    }
    const auto start_copies = [&](int stage, int key) {
        if (key >= keys.end)
            return;
        start_copy(tiles.k[stage], args.k, s, {batch, key, head / s.group});
        start_copy(tiles.v[stage], args.v, s, {batch, key, head / s.group});
    };

    float acc[VALUE / 2] = {};
    running_softmax upper, lower;
    start_copies(0, keys.first);
    for (int key = keys.first, stage = 0; key < keys.end; key += TILE_KEYS, stage ^= 1) {
        asm volatile("cp.async.wait_all;" ::: "memory");
        __syncthreads();
        start_copies(stage ^ 1, key + TILE_KEYS);

        float scores[TILE_KEYS / 2] = {};
#pragma unroll
        for (int c = 0; c < KEY / 16; c++)
#pragma unroll
            for (int j = 0; j < TILE_KEYS / 16; j++)
                add_product(&scores[8 * j], q[c],
                            load_fragment<K_MAJOR>(tiles.k[stage][c / 4], 16 * j, c % 4 * 16));
#pragma unroll
        for (int i = 0; i < TILE_KEYS / 2; i++)
            scores[i] *= scale_log2;
        if (!mask_shows_all(s.mask, first_query, BLOCK_QUERIES, key, TILE_KEYS)) {
#pragma unroll
            for (int i = 0; i < TILE_KEYS / 2; i++) {
                const int own_key = key + i / 4 * 8 + lane % 4 * 2 + i % 2;
                if (own_key >= s.sk || !mask_shows(s.mask, query + i / 2 % 2 * 8, own_key))
                    scores[i] = -INFINITY;
            }
        }
        upper.absorb(0, scores, acc);
        lower.absorb(1, scores, acc);
#pragma unroll
        for (int j = 0; j < TILE_KEYS / 16; j++) {
            const fragment weights = pack_fragment<bf16>(&scores[8 * j]);
#pragma unroll
            for (int c = 0; c < VALUE / 16; c++)
                add_product(&acc[8 * c], weights,
                            load_fragment<TRANSPOSED>(tiles.v[stage][c / 4], 16 * j, c % 4 * 16));
        }
    }
    upper.finish(args, {batch, query, head}, 0, acc);
    lower.finish(args, {batch, query + 8, head}, 1, acc);
}

template <int KEY, int VALUE> static kb_status launch(kb_call *call, const bwd_shape &s)
{
    const auto halves = [&](int tensor) { return static_cast<bf16 *>(call->tensors[tensor].data); };
    const forward_args args = {s,         halves(Q), halves(K),
                               halves(V), halves(O), static_cast<float *>(call->tensors[LSE].data)};
    constexpr int SHARED_BYTES = sizeof(stages<KEY, VALUE>);
    const cudaError_t error =
        cudaFuncSetAttribute(attention_bwd_forward<KEY, VALUE>,
                             cudaFuncAttributeMaxDynamicSharedMemorySize, SHARED_BYTES);
    if (error != cudaSuccess)
        return kb_cuda_status(call, error);
    const dim3 grid((s.sq + BLOCK_QUERIES - 1) / BLOCK_QUERIES, s.hq, s.batch);
    attention_bwd_forward<KEY, VALUE>
        <<<grid, THREADS, SHARED_BYTES, cudaStream_t(call->stream)>>>(args);
    return kb_cuda_status(call, cudaGetLastError());
}

kb_status attention_bwd_quick_forward(kb_call *call)
{
    const bwd_shape s = bwd_shape_of(call);
    if (s.d == 64 && s.dv == 64)
        return launch<64, 64>(call, s);
    if (s.d == 128 && s.dv == 128)
        return launch<128, 128>(call, s);
    return s.d == 192 && s.dv == 128 ? launch<192, 128>(call, s) : KB_UNSUPPORTED;
}
