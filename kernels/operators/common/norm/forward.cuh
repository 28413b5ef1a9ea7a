/* The forward pass. Bound by memory bandwidth: at most two flops for each byte moved.
 * A row is read once and stays in the registers of blockDim.x threads, CHUNKS chunks in each, until
 * y is written. The variance is computed from centred values, so a large mean costs no accuracy. */
#ifndef KB_COMMON_NORM_FORWARD_CUH
#define KB_COMMON_NORM_FORWARD_CUH

#include "chunks.cuh"
#include "common/lanes.cuh"
#include "common/prefetch.cuh"

constexpr int FORWARD_MAX_THREADS = 1024, FORWARD_MAX_CHUNKS = 8;

struct forward_args {
    const chunk *x, *w, *bias;
    chunk *y;
    float *mu, *rstd;
    int m, row_chunks;
    int rows_ahead; /* the L2 prefetch distance; 0 for no prefetch */
    float n, eps;
    bool evict_first;
};

using warp_sums = float[FORWARD_MAX_THREADS / WARP_SIZE];

__device__ __forceinline__ float row_sum(float own, warp_sums &sums)
{
    own = lane_sum<WARP_SIZE>(own);
    if (blockDim.x == WARP_SIZE)
        return own;
    const unsigned warps = blockDim.x / WARP_SIZE, lane = threadIdx.x % WARP_SIZE;
    float *const of_row = sums + threadIdx.y * warps;
    if (lane == 0)
        of_row[threadIdx.x / WARP_SIZE] = own;
    __syncthreads();
    if (warps <= 4)
        return (of_row[0] + of_row[1]) +
               ((warps > 2 ? of_row[2] : 0) + (warps > 3 ? of_row[3] : 0));
    return lane_sum<WARP_SIZE>(lane < warps ? of_row[lane] : 0);
}

template <typename T> __device__ __forceinline__ float sum_of(chunk x)
{
    float sum = 0;
#pragma unroll
    for (const float value : widen_chunk<T>(x).at)
        sum += value;
    return sum;
}

template <typename T> __device__ __forceinline__ float squares_about(float mu, chunk x)
{
    float sum = 0;
#pragma unroll
    for (const float value : widen_chunk<T>(x).at)
        sum = fmaf(value - mu, value - mu, sum);
    return sum;
}

template <typename T, bool CENTRED>
__device__ __forceinline__ chunk normalise(chunk x, float mu, float rstd, chunk w, chunk bias)
{
    widened<T> y = widen_chunk<T>(x);
#pragma unroll
    for (int i = 0; i < CHUNK_ELEMENTS<T>; i++) {
        y.at[i] = (y.at[i] - mu) * rstd * widen_chunk<T>(w).at[i];
        if constexpr (CENTRED)
            y.at[i] += widen_chunk<T>(bias).at[i];
    }
    return narrow_chunk(y);
}

/* Makes a chunk opaque to the compiler, which would otherwise keep its fp32 conversion live from
 * one use to the next, in twice the registers. */
__device__ __forceinline__ chunk still_packed(chunk &c)
{
    asm volatile("" : "+r"(c.x), "+r"(c.y), "+r"(c.z), "+r"(c.w));
    return c;
}

/* Prefetches a later row into L2. Row 0 also prefetches the weights, if they are loaded late. */
template <bool CENTRED, bool EARLY_WEIGHTS>
__device__ __forceinline__ void prefetch_after(const forward_args &args, int row)
{
    const uint32_t row_bytes = args.row_chunks * sizeof(chunk);
    if (!EARLY_WEIGHTS && row == 0) {
        prefetch_to_l2(args.w, row_bytes);
        if constexpr (CENTRED)
            prefetch_to_l2(args.bias, row_bytes);
    }
    if (args.rows_ahead && row + args.rows_ahead < args.m)
        prefetch_to_l2(args.x + int64_t(row + args.rows_ahead) * args.row_chunks, row_bytes);
}

/* A CTA is (threads per row, rows). EARLY_WEIGHTS loads w along with x, which saves one wait for
 * memory. It is off with a bias or with many chunks, where the registers are worth more. */
template <typename T, bool CENTRED, int CHUNKS,
          bool EARLY_WEIGHTS = (!CENTRED && CHUNKS < FORWARD_MAX_CHUNKS)>
static __global__ void __launch_bounds__(FORWARD_MAX_THREADS) norm_forward(const forward_args args)
{
    __shared__ warp_sums values, squares;
    const int row = blockIdx.x * blockDim.y + threadIdx.y;
    const int64_t first = int64_t(row) * args.row_chunks;
    const int end = row < args.m ? args.row_chunks : 0;
    const auto column = [](int i) { return int(threadIdx.x + i * blockDim.x); };

    const uint64_t policy = l2_policy(args.evict_first);
    chunk x[CHUNKS] = {}, w[CHUNKS], bias[CHUNKS];
    const auto load_weights = [&](int i) {
        w[i] = __ldg(args.w + column(i));
        bias[i] = CENTRED ? __ldg(args.bias + column(i)) : chunk();
    };
#pragma unroll
    for (int i = 0; i < CHUNKS; i++)
        if (column(i) < end)
            x[i] = load_once(args.x + first + column(i), policy);
#pragma unroll
    for (int i = 0; i < CHUNKS; i++)
        if (EARLY_WEIGHTS && column(i) < end)
            load_weights(i);
    if (threadIdx.x == 0)
        prefetch_after<CENTRED, EARLY_WEIGHTS>(args, row);
    keep_loads_above();

    float mu = 0, own = 0;
    if constexpr (CENTRED) {
#pragma unroll
        for (int i = 0; i < CHUNKS; i++)
            own += sum_of<T>(x[i]);
        mu = row_sum(own, values) / args.n;
        own = 0;
    }
#pragma unroll
    for (int i = 0; i < CHUNKS; i++)
        if (column(i) < end)
            own += squares_about<T>(mu, still_packed(x[i]));
    const float rstd = rsqrtf(__fdividef(row_sum(own, squares), args.n) + args.eps);

#pragma unroll
    for (int i = 0; i < CHUNKS; i++)
        if (column(i) < end) {
            if constexpr (!EARLY_WEIGHTS)
                load_weights(i);
            args.y[first + column(i)] =
                normalise<T, CENTRED>(still_packed(x[i]), mu, rstd, w[i], bias[i]);
        }
    if (threadIdx.x == 0 && row < args.m) {
        args.rstd[row] = rstd;
        if constexpr (CENTRED)
            args.mu[row] = mu;
    }
}

#endif
