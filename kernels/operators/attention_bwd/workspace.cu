/* The kernels before and after the main kernel of `tuned`. Both are bound by memory bandwidth. A
 * CTA takes a tile of 64 rows, and each of its threads takes 8 columns of a few rows. */
#include "common/hopper/tile.cuh"
#include "common/lanes.cuh"
#include "workspace.cuh"

namespace
{

using bf16 = __nv_bfloat16;
constexpr int THREADS = 256;

struct opening_args {
    schedule plan;
    const uint4 *o, *dout;
    const float *lse;
    row_terms *terms;
    uint4 *zeroed;
    int64_t zeroed_count;
};

struct rounding_args {
    schedule plan;
    const float4 *acc;
    uint4 *grad_q, *grad_k, *grad_v;
};

__device__ __forceinline__ float dot_of_pairs(uint32_t a, uint32_t b)
{
    const float2 x = unpack_pair<bf16>(a), y = unpack_pair<bf16>(b);
    return x.x * y.x + x.y * y.y;
}

} // namespace

template <int WIDTH>
static __global__ void __launch_bounds__(THREADS)
    attention_bwd_open(const __grid_constant__ opening_args args)
{
    constexpr int PIECES = WIDTH / 8, ROWS_AT_ONCE = THREADS / PIECES;
    constexpr int ROUNDS = TILE_ROWS / ROWS_AT_ONCE;
    const bwd_shape &s = args.plan.shape;
    /* Adjacent CTAs take adjacent heads, which are contiguous in memory. */
    const row_place at = place_of_row(blockIdx.x, args.plan.query_tiles, s.hq);
    const int piece = int(threadIdx.x % PIECES), first_row = int(threadIdx.x / PIECES);

    uint4 o[ROUNDS], dout[ROUNDS];
    float lse[ROUNDS];
#pragma unroll
    for (int i = 0; i < ROUNDS; i++) {
        const int query = at.token * TILE_ROWS + first_row + i * ROWS_AT_ONCE;
        const int64_t from = query_row(&s, at.batch, query, at.head) * PIECES + piece;
        o[i] = query < s.sq ? args.o[from] : uint4{};
        dout[i] = query < s.sq ? args.dout[from] : uint4{};
        lse[i] = query < s.sq ? args.lse[lse_index(&s, at.batch, query, at.head)] : -INFINITY;
    }
    row_terms &to = args.terms[(at.batch * s.hq + at.head) * args.plan.query_tiles + at.token];
#pragma unroll
    for (int i = 0; i < ROUNDS; i++) {
        const float delta =
            lane_sum<PIECES>(dot_of_pairs(o[i].x, dout[i].x) + dot_of_pairs(o[i].y, dout[i].y) +
                             dot_of_pairs(o[i].z, dout[i].z) + dot_of_pairs(o[i].w, dout[i].w));
        if (piece == 0) {
            const int slot = term_slot(first_row + i * ROWS_AT_ONCE);
            to.lse[slot] = lse[i] == -INFINITY ? INFINITY : lse[i] * LOG2_E;
            to.delta[slot] = delta;
        }
    }
    for (int64_t i = int64_t(blockIdx.x) * THREADS + threadIdx.x; i < args.zeroed_count;
         i += int64_t(gridDim.x) * THREADS)
        args.zeroed[i] = {};
}

template <int WIDTH>
static __global__ void __launch_bounds__(THREADS)
    attention_bwd_round(const __grid_constant__ rounding_args args)
{
    constexpr int PIECES = WIDTH / 8, ROUNDS = TILE_ROWS / 2 * PIECES / THREADS;
    const schedule &plan = args.plan;
    const bwd_shape &s = plan.shape;
    const int block = int(blockIdx.x), past_queries = block - plan.query_sums;
    const bool of_q = past_queries < 0, of_v = past_queries >= plan.key_sums;
    const int first_sum = of_q ? 0 : plan.query_sums + (of_v ? plan.key_sums : 0);
    const int tiles = of_q ? plan.query_tiles : 2 * plan.key_blocks;
    const int tokens = of_q ? s.sq : s.sk, heads = of_q ? s.hq : s.hk;
    const row_place at = place_of_row(block - first_sum, tiles, heads);
    const int64_t sum = first_sum + (at.batch * heads + at.head) * tiles + at.token;
    const token_range keys = mask_keys_of(s.mask, at.token * TILE_ROWS, TILE_ROWS);
    const bool has_shares = !of_q || keys.first < keys.end;
    const float factor = of_v ? 1 : float(s.scale);
    uint4 *gradient = of_q ? args.grad_q : of_v ? args.grad_v : args.grad_k;

    /* Undoes the accumulator layout, in which a quad of threads held 8 columns of rows r and r +
     * 8. */
    const int piece = int(threadIdx.x % PIECES), first_quad = int(threadIdx.x / PIECES);
    float4 held[ROUNDS][4];
#pragma unroll
    for (int i = 0; i < 4 * ROUNDS; i++) {
        const int thread = 4 * (first_quad + i / 4 * (THREADS / PIECES)) + i % 4;
        held[i / 4][i % 4] =
            has_shares ? args.acc[(sum * PIECES + piece) * 128 + thread] : float4{};
    }
#pragma unroll
    for (int i = 0; i < ROUNDS; i++) {
        const int quad = first_quad + i * (THREADS / PIECES);
        const int token = at.token * TILE_ROWS + quad / 8 * 16 + quad % 8;
        const auto upper = [&](int t) {
            return pack_pair<bf16>(factor * held[i][t].x, factor * held[i][t].y);
        };
        const auto lower = [&](int t) {
            return pack_pair<bf16>(factor * held[i][t].z, factor * held[i][t].w);
        };
        uint4 *to = gradient + ((int64_t(at.batch) * tokens + token) * heads + at.head) * PIECES;
        if (token < tokens)
            to[piece] = {upper(0), upper(1), upper(2), upper(3)};
        if (token + 8 < tokens)
            to[8 * heads * PIECES + piece] = {lower(0), lower(1), lower(2), lower(3)};
    }
}

kb_status open_workspace(kb_call *call, const schedule &plan, bool ordered)
{
    const kb_tensor *tensors = call->tensors;
    const workspace_layout at = workspace_layout_of(&plan);
    const opening_args args = {plan,
                               static_cast<const uint4 *>(tensors[O].data),
                               static_cast<const uint4 *>(tensors[DOUT].data),
                               static_cast<const float *>(tensors[LSE].data),
                               workspace_of(call, plan).terms,
                               static_cast<uint4 *>(call->workspace),
                               (ordered ? at.sums_offset : at.terms_offset) / 16};
    const auto kernel = plan.shape.d == 64 ? attention_bwd_open<64> : attention_bwd_open<128>;
    kernel<<<plan.query_sums, THREADS, 0, cudaStream_t(call->stream)>>>(args);
    return kb_cuda_status(call, cudaGetLastError());
}

kb_status round_sums(kb_call *call, const schedule &plan)
{
    const kb_tensor *tensors = call->tensors;
    const rounding_args args = {plan, reinterpret_cast<float4 *>(workspace_of(call, plan).acc),
                                static_cast<uint4 *>(tensors[GRAD_Q].data),
                                static_cast<uint4 *>(tensors[GRAD_K].data),
                                static_cast<uint4 *>(tensors[GRAD_V].data)};
    const auto kernel = plan.shape.d == 64 ? attention_bwd_round<64> : attention_bwd_round<128>;
    kernel<<<plan.all_sums, THREADS, 0, cudaStream_t(call->stream)>>>(args);
    return kb_cuda_status(call, cudaGetLastError());
}
