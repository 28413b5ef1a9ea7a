/* The kernel before the main kernel of `tuned`. Bound by memory bandwidth. The first CTAs look for
 * means. Each of the others takes the 64 rows of one sum of grad_q. A thread takes 8 columns of a
 * few rows. */
#include <cfloat>

#include "common/hopper/launch.cuh"
#include "common/hopper/tile.cuh"
#include "common/lanes.cuh"
#include "workspace.cuh"

namespace
{

using bf16 = __nv_bfloat16;
constexpr int THREADS = 256, WARPS = THREADS / WARP_SIZE;

/* Makes p zero in a row that is out of bounds or sees no key. It is finite, because the wgmma that
 * adds the row's other term multiplies this one by zero. */
constexpr float BLIND_ROW_TERM = -1e38F;

/* The cosine between two tokens is the share of their squared length that their mean makes up. At
 * this share the mean is 1.2 standard deviations, and grad_q has a norm error of 3.1e-3. */
constexpr float LARGE_MEAN_COSINE = 0.6F;

/* Pairs of tokens to sample. More would be a large part of a short sequence's traffic. Independent
 * normal tokens of 64 channels reach that cosine in fewer than one pair in ten million. */
constexpr int FEWEST_SAMPLES = 2, MOST_SAMPLES = 8, TOKENS_PER_SAMPLE = 128;

struct opening_args {
    schedule plan;
    workspace work;
    const uint4 *q, *k, *o, *dout;
    const float *lse;
    uint4 *grad_q;
};

__device__ __forceinline__ float dot_of_pairs(uint32_t a, uint32_t b)
{
    const float2 x = unpack_pair<bf16>(a), y = unpack_pair<bf16>(b);
    return x.x * y.x + x.y * y.y;
}

__device__ __forceinline__ float dot_of_pieces(uint4 a, uint4 b)
{
    return dot_of_pairs(a.x, b.x) + dot_of_pairs(a.y, b.y) + dot_of_pairs(a.z, b.z) +
           dot_of_pairs(a.w, b.w);
}

__device__ __forceinline__ uint2 split_into_bf16(float x)
{
    const auto truncated = [](float y) { return unpack_pair<bf16>(__float_as_uint(y)).y; };
    const float high = truncated(x), middle = truncated(x - high);
    return {pack_pair<bf16>(high, middle), pack_pair<bf16>(x - high - middle, 0)};
}

/* Whether two tokens, each spread over PIECES lanes, share a large mean. They are divided by their
 * largest element, so that the squares neither overflow nor underflow. */
template <int PIECES> __device__ __forceinline__ bool share_a_mean(uint4 own, uint4 next)
{
    const uint32_t own_pairs[] = {own.x, own.y, own.z, own.w},
                   next_pairs[] = {next.x, next.y, next.z, next.w};
    float2 channels[8]; /* x of one token, and y of the other */
    float largest = FLT_MIN;
#pragma unroll
    for (int c = 0; c < 8; c++) {
        const float2 a = unpack_pair<bf16>(own_pairs[c / 2]),
                     b = unpack_pair<bf16>(next_pairs[c / 2]);
        channels[c] = c % 2 ? float2{a.y, b.y} : float2{a.x, b.x};
        largest = fmaxf(largest, fmaxf(fabsf(channels[c].x), fabsf(channels[c].y)));
    }
    const float factor = __fdividef(1, lane_max<PIECES>(largest));
    float products = 0, squares = 0;
#pragma unroll
    for (const float2 channel : channels) {
        const float a = factor * channel.x, b = factor * channel.y;
        products += a * b;
        squares += a * a + b * b;
    }
    return lane_sum<PIECES>(2 * products - LARGE_MEAN_COSINE * squares) > 0;
}

/* A warp takes the queries or the keys of one chain. It compares neighbouring tokens, so that it
 * also finds a mean that turns along the sequence, as rotary embeddings make it do. Each pair is
 * judged alone, so that a long token cannot hide the mean of the others. */
template <int PIECES> __device__ __forceinline__ void look_for_means(const opening_args &args)
{
    constexpr int PAIRS_AT_ONCE = WARP_SIZE / PIECES, ROUNDS = MOST_SAMPLES / PAIRS_AT_ONCE;
    const bwd_shape &s = args.plan.shape;
    const int warp = int(blockIdx.x * WARPS + threadIdx.x / WARP_SIZE), chain = warp / 2;
    if (chain >= args.plan.chains)
        return;
    const bool of_keys = warp % 2;
    const int lane = int(threadIdx.x % WARP_SIZE), batch = chain / s.hq, head = chain % s.hq;
    const uint4 *first = of_keys ? args.k + key_row(&s, batch, 0, head / s.group) * PIECES
                                 : args.q + query_row(&s, batch, 0, head) * PIECES;
    const int64_t stride = (of_keys ? s.hk : s.hq) * PIECES;
    const token_range used =
        of_keys ? mask_keys_of(s.mask, 0, s.sq) : mask_queries_of(s.mask, 0, s.sk);
    const int tokens = used.end - used.first, pairs = tokens - 1;
    /* Where the samples would share a token, each token is paired with the next, in a ring. One odd
     * token then still leaves a pair without it. */
    const int samples = pairs < 2 * FEWEST_SAMPLES
                            ? max(tokens, 1)
                            : min(max(pairs / TOKENS_PER_SAMPLE, FEWEST_SAMPLES), MOST_SAMPLES);
    const int gap = max(pairs / samples, 1);

    uint4 own[ROUNDS], next[ROUNDS];
    first += used.first * stride + lane % PIECES;
#pragma unroll
    for (int i = 0; i < ROUNDS; i++) {
        const int sample = i * PAIRS_AT_ONCE + lane / PIECES, token = sample * gap + gap / 2;
        const bool taken = pairs > 0 && sample < samples;
        own[i] = taken ? first[token * stride] : uint4{};
        next[i] = taken ? first[(token < pairs ? token + 1 : 0) * stride] : uint4{};
    }
    bool found = false;
#pragma unroll
    for (int i = 0; i < ROUNDS; i++)
        found |= share_a_mean<PIECES>(own[i], next[i]);
    found = __any_sync(ALL_LANES, found);
    if (lane == 0)
        (of_keys ? args.work.means[chain].in_k : args.work.means[chain].in_q) = found;
}

} // namespace

template <int WIDTH>
static __global__ void __launch_bounds__(THREADS)
    attention_bwd_open(const __grid_constant__ opening_args args)
{
    constexpr int PIECES = WIDTH / 8, ROWS_AT_ONCE = THREADS / PIECES;
    constexpr int ROUNDS = SUM_ROWS / ROWS_AT_ONCE, TILE_ROWS = TILE_ELEMENTS / WIDTH;
    if constexpr (HOPPER_CODE)
        allow_next_launch();
    const int sum = int(gridDim.x - 1 - blockIdx.x);
    if (sum >= args.plan.query_sums)
        return look_for_means<PIECES>(args);

    const bwd_shape &s = args.plan.shape;
    const int padded_rows = args.plan.query_tiles * TILE_ROWS;
    /* Adjacent CTAs take adjacent heads, which are contiguous in memory. The first sequences come
     * last, so that the main kernel starts on what is still in L2. */
    const row_place at = place_of_row(sum, padded_rows / SUM_ROWS, s.hq);
    const int piece = int(threadIdx.x % PIECES);
    const int first_query = at.token * SUM_ROWS + int(threadIdx.x / PIECES);
    const token_range keys = mask_keys_of(s.mask, first_query / TILE_ROWS * TILE_ROWS, TILE_ROWS);

    uint4 o[ROUNDS], dout[ROUNDS];
    float lse[ROUNDS];
#pragma unroll
    for (int i = 0; i < ROUNDS; i++) {
        const int query = first_query + i * ROWS_AT_ONCE;
        const int64_t from = query_row(&s, at.batch, query, at.head) * PIECES + piece;
        o[i] = query < s.sq ? args.o[from] : uint4{};
        dout[i] = query < s.sq ? args.dout[from] : uint4{};
        lse[i] = query < s.sq ? args.lse[lse_index(&s, at.batch, query, at.head)] : -INFINITY;
    }
    row_terms *terms = args.work.terms + int64_t(at.batch * s.hq + at.head) * padded_rows;
#pragma unroll
    for (int i = 0; i < ROUNDS; i++) {
        const int query = first_query + i * ROWS_AT_ONCE;
        const float delta = lane_sum<PIECES>(dot_of_pieces(o[i], dout[i]));
        const float of_scores = lse[i] == -INFINITY ? BLIND_ROW_TERM : -lse[i] / float(s.scale);
        if (piece == 0)
            terms[query] = {split_into_bf16(of_scores), split_into_bf16(-delta)};
        if (keys.first == keys.end && query < s.sq)
            args.grad_q[query_row(&s, at.batch, query, at.head) * PIECES + piece] = {};
    }

    const int64_t thread = int64_t(args.plan.query_sums - 1 - sum) * THREADS + threadIdx.x;
    if (thread == 0)
        *args.work.next_ticket = 0;
    for (int64_t i = thread; i < args.plan.all_sums; i += int64_t(args.plan.query_sums) * THREADS)
        args.work.turns_done[i] = 0;
}

kb_status open_workspace(kb_call *call, const schedule &plan)
{
    const kb_tensor *tensors = call->tensors;
    const opening_args args = {plan,
                               workspace_of(call, plan),
                               static_cast<const uint4 *>(tensors[Q].data),
                               static_cast<const uint4 *>(tensors[K].data),
                               static_cast<const uint4 *>(tensors[O].data),
                               static_cast<const uint4 *>(tensors[DOUT].data),
                               static_cast<const float *>(tensors[LSE].data),
                               static_cast<uint4 *>(tensors[GRAD_Q].data)};
    const auto kernel = plan.shape.d == 64 ? attention_bwd_open<64> : attention_bwd_open<128>;
    const int mean_ctas = (2 * plan.chains + WARPS - 1) / WARPS;
    kernel<<<mean_ctas + plan.query_sums, THREADS, 0, cudaStream_t(call->stream)>>>(args);
    return kb_cuda_status(call, cudaGetLastError());
}
