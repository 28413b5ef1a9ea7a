/* The reference on a GPU, and the spot check of the quick forward pass. A row sums over up to a
 * million pairs, which is too many for math.c's one thread per row.
 *
 * Each row gets one CTA, or several if there are few rows. The warps divide the pairs among them,
 * and the lanes divide the columns. */
#include <cuda_bf16.h>

#include <cfloat>

#include "attention_bwd.h"
#include "common/lanes.cuh"

namespace
{

using bf16 = __nv_bfloat16;
constexpr int WARPS = 16, THREADS = WARPS * WARP_SIZE;
constexpr int CHECKED_ROWS = 128;

struct inputs {
    bwd_shape shape;
    const bf16 *q, *k, *v, *o, *dout;
    const float *lse;
};

inputs inputs_of(const kb_call *call)
{
    const auto halves = [&](int tensor) { return static_cast<bf16 *>(call->tensors[tensor].data); };
    return {bwd_shape_of(call),
            halves(Q),
            halves(K),
            halves(V),
            halves(O),
            halves(DOUT),
            static_cast<float *>(call->tensors[LSE].data)};
}

/* A lane's COLUMNS elements of one row of OUTPUT, which is a gradient or O. */
template <int OUTPUT, int COLUMNS> struct row_sums {
    double sums[COLUMNS] = {}, total_p = 0;

    static __device__ __forceinline__ double own(const bf16 *tensor, int64_t row, int width, int i)
    {
        const int column = i * WARP_SIZE + int(threadIdx.x % WARP_SIZE);
        return column < width ? __bfloat162float(tensor[row * width + column]) : 0;
    }

    __device__ __forceinline__ void add_pair(const inputs &in, row_place query, int key,
                                             int key_head)
    {
        const bwd_shape *s = &in.shape;
        const int64_t i = query_row(s, query.batch, query.token, query.head);
        const int64_t j = key_row(s, query.batch, key, key_head);
        double score = 0, surplus = 0, term[COLUMNS];
#pragma unroll
        for (int c = 0; c < COLUMNS; c++) {
            const double q = own(in.q, i, s->d, c), k = own(in.k, j, s->d, c);
            const double v = own(in.v, j, s->dv, c), dout = own(in.dout, i, s->dv, c);
            score += q * k;
            surplus += dout * (v - own(in.o, i, s->dv, c));
            term[c] = OUTPUT == GRAD_Q ? k : OUTPUT == GRAD_K ? q : OUTPUT == GRAD_V ? dout : v;
        }
        const double lse = in.lse[lse_index(s, query.batch, query.token, query.head)];
        double weight = exp(s->scale * lane_sum<WARP_SIZE>(score) - lse);
        total_p += weight;
        if constexpr (OUTPUT == GRAD_Q || OUTPUT == GRAD_K)
            weight *= s->scale * lane_sum<WARP_SIZE>(surplus);
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            sums[c] += weight * term[c];
    }

    __device__ __forceinline__ void add_pairs(const inputs &in, int64_t row)
    {
        const bwd_shape *s = &in.shape;
        const int warp = int(blockIdx.y * WARPS + threadIdx.x / WARP_SIZE);
        const int warps = int(gridDim.y * WARPS);
        if constexpr (OUTPUT == GRAD_Q || OUTPUT == O) {
            const row_place query = place_of_row(row, s->sq, s->hq);
            const token_range keys = mask_keys_of(s->mask, query.token, 1);
            for (int key = keys.first + warp; key < keys.end; key += warps)
                add_pair(in, query, key, query.head / s->group);
        } else {
            const row_place key = place_of_row(row, s->sk, s->hk);
            const token_range queries = mask_queries_of(s->mask, key.token, 1);
            for (int query = queries.first + warp; query < queries.end; query += warps)
                for (int head = key.head * s->group; head < (key.head + 1) * s->group; head++)
                    add_pair(in, {key.batch, query, head}, key.token, key.head);
        }
    }

    /* Reduces across the warps. Thread c gets column c, and thread WIDTH gets the sum of p. */
    __device__ __forceinline__ double gather()
    {
        constexpr int WIDTH = COLUMNS * WARP_SIZE;
        __shared__ double parts[WARPS][WIDTH + 1];
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            parts[threadIdx.x / WARP_SIZE][c * WARP_SIZE + threadIdx.x % WARP_SIZE] = sums[c];
        if (threadIdx.x % WARP_SIZE == 0)
            parts[threadIdx.x / WARP_SIZE][WIDTH] = total_p;
        __syncthreads();
        double sum = 0;
        for (int warp = 0; threadIdx.x <= WIDTH && warp < WARPS; warp++)
            sum += parts[warp][threadIdx.x];
        return sum;
    }
};

__device__ long long wrong_row; /* -1 for none */

} // namespace

template <int OUTPUT, int COLUMNS>
static __global__ void __launch_bounds__(THREADS)
    attention_bwd_rows(const __grid_constant__ inputs in, int64_t first_row, double *values)
{
    row_sums<OUTPUT, COLUMNS> row;
    row.add_pairs(in, first_row + blockIdx.x);
    const double sum = row.gather();
    const int64_t width = OUTPUT == GRAD_V ? in.shape.dv : in.shape.d;
    if (threadIdx.x < width)
        atomicAdd(&values[blockIdx.x * width + threadIdx.x], sum);
}

/* If lse is correct, p sums to 1. A row of o may be off by 1%, four times what rounding costs.
 * Huge scores add to both limits: in fp32 they are off by a few ulps of lse, and so is log p. */
static __global__ void __launch_bounds__(THREADS)
    attention_bwd_check_rows(const __grid_constant__ inputs in)
{
    const bwd_shape &s = in.shape;
    const int64_t last = int64_t(s.batch) * s.sq * s.hq - 1;
    const int64_t index = last * blockIdx.x / (CHECKED_ROWS - 1);
    row_sums<O, MAX_ROW_LENGTH / WARP_SIZE> row;
    row.add_pairs(in, index);
    const double sum = row.gather();

    const row_place at = place_of_row(index, s.sq, s.hq);
    const token_range keys = mask_keys_of(s.mask, at.token, 1);
    const bool has_column = threadIdx.x < s.dv;
    const double o = has_column ? __bfloat162float(in.o[index * s.dv + threadIdx.x]) : 0;
    __shared__ double squares[WARPS][2];
    const double errors = lane_sum<WARP_SIZE>(has_column ? (o - sum) * (o - sum) : 0),
                 sizes = lane_sum<WARP_SIZE>(o * o);
    if (threadIdx.x % WARP_SIZE == 0) {
        squares[threadIdx.x / WARP_SIZE][0] = errors;
        squares[threadIdx.x / WARP_SIZE][1] = sizes;
    }
    __syncthreads();
    if (threadIdx.x != MAX_ROW_LENGTH)
        return;
    /* The cap keeps a wrong lse from excusing itself. */
    const double lse = in.lse[lse_index(&s, at.batch, at.token, at.head)];
    const double of_scores = fmin(8 * FLT_EPSILON * fabs(lse), 0.1), of_o = 1e-2 + of_scores;
    double room = 0;
    for (int warp = 0; warp < WARPS; warp++)
        room += of_o * of_o * squares[warp][1] - squares[warp][0];
    if (!(room >= 0 && fabs(sum - (keys.first < keys.end)) < 1e-3 + of_scores))
        wrong_row = index;
}

template <int OUTPUT> static kb_status launch_rows(kb_call *call)
{
    const inputs in = inputs_of(call);
    const kb_window *window = call->window;
    const auto kernel = max(in.shape.d, in.shape.dv) <= 4 * WARP_SIZE
                            ? attention_bwd_rows<OUTPUT, 4>
                            : attention_bwd_rows<OUTPUT, MAX_ROW_LENGTH / WARP_SIZE>;
    const unsigned rows = unsigned(window->slice_count), wanted = 2 * call->device->sm_count;
    const auto stream = cudaStream_t(call->stream);
    const cudaError_t error =
        cudaMemsetAsync(window->values, 0, window->element_count * sizeof(double), stream);
    kernel<<<dim3(rows, max(1U, wanted / rows)), THREADS, 0, stream>>>(in, window->first_slice,
                                                                       window->values);
    return kb_cuda_status(call, error ? error : cudaGetLastError());
}

kb_status attention_bwd_quick_reference(kb_call *call)
{
    if (call->window->tensor == GRAD_Q)
        return launch_rows<GRAD_Q>(call);
    return call->window->tensor == GRAD_K ? launch_rows<GRAD_K>(call) : launch_rows<GRAD_V>(call);
}

kb_status attention_bwd_check_forward(kb_call *call)
{
    const inputs in = inputs_of(call);
    const auto stream = cudaStream_t(call->stream);
    long long row = -1;
    cudaError_t error =
        cudaMemcpyToSymbolAsync(wrong_row, &row, sizeof row, 0, cudaMemcpyHostToDevice, stream);
    attention_bwd_check_rows<<<CHECKED_ROWS, THREADS, 0, stream>>>(in);
    error = error ? error : cudaGetLastError();
    error = error ? error : cudaStreamSynchronize(stream);
    error = error ? error : cudaMemcpyFromSymbol(&row, wrong_row, sizeof row);
    if (error != cudaSuccess || row < 0)
        return kb_cuda_status(call, error);
    const row_place at = place_of_row(row, in.shape.sq, in.shape.hq);
    return kb_fail(call, KB_FAILED, "the forward pass gave a wrong o[%d,%d,%d] or its lse",
                   at.batch, at.token, at.head);
}
