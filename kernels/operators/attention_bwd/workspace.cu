/* The kernel before the main kernel of `tuned`. Bound by memory bandwidth. A CTA takes the 64 rows
 * of one sum of grad_q, and each of its threads takes 8 columns of a few rows. */
#include "common/hopper/tile.cuh"
#include "common/lanes.cuh"
#include "workspace.cuh"

namespace
{

using bf16 = __nv_bfloat16;
constexpr int THREADS = 256;

/* Makes p zero in a row that is out of bounds or sees no key. It is finite, because the wgmma that
 * adds the row's other term multiplies this one by zero. */
constexpr float BLIND_ROW_TERM = -1e38F;

struct opening_args {
    schedule plan;
    workspace work;
    const uint4 *o, *dout;
    const float *lse;
    uint4 *grad_q;
};

__device__ __forceinline__ float dot_of_pairs(uint32_t a, uint32_t b)
{
    const float2 x = unpack_pair<bf16>(a), y = unpack_pair<bf16>(b);
    return x.x * y.x + x.y * y.y;
}

__device__ __forceinline__ uint2 split_into_bf16(float x)
{
    const auto truncated = [](float y) { return unpack_pair<bf16>(__float_as_uint(y)).y; };
    const float high = truncated(x), middle = truncated(x - high);
    return {pack_pair<bf16>(high, middle), pack_pair<bf16>(x - high - middle, 0)};
}

} // namespace

template <int WIDTH>
static __global__ void __launch_bounds__(THREADS)
    attention_bwd_open(const __grid_constant__ opening_args args)
{
    constexpr int PIECES = WIDTH / 8, ROWS_AT_ONCE = THREADS / PIECES;
    constexpr int ROUNDS = SUM_ROWS / ROWS_AT_ONCE, TILE_ROWS = TILE_ELEMENTS / WIDTH;
    const bwd_shape &s = args.plan.shape;
    const int padded_rows = args.plan.query_tiles * TILE_ROWS;
    /* Adjacent CTAs take adjacent heads, which are contiguous in memory. The first sequences come
     * last, so that the main kernel starts on what is still in L2. */
    const row_place at = place_of_row(gridDim.x - 1 - blockIdx.x, padded_rows / SUM_ROWS, s.hq);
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
        const float delta =
            lane_sum<PIECES>(dot_of_pairs(o[i].x, dout[i].x) + dot_of_pairs(o[i].y, dout[i].y) +
                             dot_of_pairs(o[i].z, dout[i].z) + dot_of_pairs(o[i].w, dout[i].w));
        const float of_scores = lse[i] == -INFINITY ? BLIND_ROW_TERM : -lse[i] / float(s.scale);
        if (piece == 0)
            terms[query] = {split_into_bf16(of_scores), split_into_bf16(-delta)};
        if (keys.first == keys.end && query < s.sq)
            args.grad_q[query_row(&s, at.batch, query, at.head) * PIECES + piece] = {};
    }

    const int64_t thread = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    if (thread == 0)
        *args.work.next_ticket = 0;
    for (int64_t i = thread; i < args.plan.all_sums; i += int64_t(gridDim.x) * THREADS)
        args.work.turns_done[i] = 0;
}

kb_status open_workspace(kb_call *call, const schedule &plan)
{
    const kb_tensor *tensors = call->tensors;
    const opening_args args = {plan,
                               workspace_of(call, plan),
                               static_cast<const uint4 *>(tensors[O].data),
                               static_cast<const uint4 *>(tensors[DOUT].data),
                               static_cast<const float *>(tensors[LSE].data),
                               static_cast<uint4 *>(tensors[GRAD_Q].data)};
    const auto kernel = plan.shape.d == 64 ? attention_bwd_open<64> : attention_bwd_open<128>;
    kernel<<<plan.query_sums, THREADS, 0, cudaStream_t(call->stream)>>>(args);
    return kb_cuda_status(call, cudaGetLastError());
}
