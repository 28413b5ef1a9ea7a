/* The recurrence itself in fp32, for any shape and any GPU. Bound by the serial dependency from
 * token to token, or for very few tokens by reading and writing the state.
 *
 * A CTA keeps a strip of one sequence's state in registers. Each group of 16 lanes holds two
 * columns, so a dot product is a shuffle reduction over the group. Batches of tokens are
 * double-buffered in shared memory, and padded with zeros past dk and dv. */
#include <cuda_pipeline.h>

#include "arguments.cuh"
#include "common/lanes.cuh"
#include "kbench_math.h"

namespace
{

constexpr int LANES = 16, COLUMNS = 2, THREADS = TOKEN_STRIP / COLUMNS * LANES;

template <int KEY> struct token_batch {
    static constexpr int SIZE = KEY > 128 ? 4 : 8;
    alignas(16) float k[SIZE][KEY], q[SIZE][KEY], decay[SIZE][KEY], v[SIZE][TOKEN_STRIP];
    float beta[SIZE][1];
};

/* A thread's share of copying COUNT elements into a batch. fp32 goes by cp.async. That cannot
 * convert, so bf16 waits in registers until finish(). */
template <typename T, int COUNT> struct batch_copy {
    static constexpr int STEPS = (COUNT + THREADS - 1) / THREADS;
    static constexpr bool IS_ASYNC = std::is_same_v<T, float>;
    T held[STEPS];

    template <int SIZE, int WIDTH>
    __device__ __forceinline__ void start(float (&to)[SIZE][WIDTH], const T *from, int stride,
                                          int rows, int columns)
    {
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            const int i = step * THREADS + int(threadIdx.x), row = i / WIDTH, column = i % WIDTH;
            const bool exists = row < min(rows, SIZE) && column < columns;
            if constexpr (!IS_ASYNC)
                held[step] = exists ? from[row * stride + column] : T(0.0F);
            else if (exists)
                __pipeline_memcpy_async(&to[row][column], from + (row * stride + column), 4);
            else if (row < SIZE)
                to[row][column] = 0;
        }
    }

    template <int SIZE, int WIDTH>
    __device__ __forceinline__ void finish(float (&to)[SIZE][WIDTH]) const
    {
#pragma unroll
        for (int step = 0; step < STEPS; step++)
            if (const int i = step * THREADS + int(threadIdx.x); !IS_ASYNC && i < COUNT)
                to[i / WIDTH][i % WIDTH] = float(held[step]);
    }
};

template <int KEY, typename T> struct batch_fetch {
    static constexpr int SIZE = token_batch<KEY>::SIZE;
    batch_copy<T, SIZE * KEY> k, q;
    batch_copy<float, SIZE * KEY> decay;
    batch_copy<T, SIZE * TOKEN_STRIP> v;
    batch_copy<T, SIZE> beta;

    __device__ __forceinline__ void start(token_batch<KEY> &to, const prefill_args<T> &args,
                                          int64_t token, int tokens, int value)
    {
        const int dk = args.shape.dk, dv = args.shape.dv;
        k.start(to.k, args.k + token * dk, dk, tokens, dk);
        q.start(to.q, args.q + token * dk, dk, tokens, dk);
        decay.start(to.decay, args.decay + token * dk, dk, tokens, dk);
        v.start(to.v, args.v + token * dv + value, dv, tokens, dv - value);
        beta.start(to.beta, args.beta + token, 1, tokens, 1);
        __pipeline_commit();
    }

    __device__ __forceinline__ void finish(token_batch<KEY> &to) const
    {
        k.finish(to.k);
        q.finish(to.q);
        v.finish(to.v);
        beta.finish(to.beta);
        __pipeline_wait_prior(0);
    }
};

/* A lane's channels come in runs of four, so that it reads shared memory 16 bytes at a time. */
__device__ __forceinline__ int channel_of(int row)
{
    return (row / 4 * LANES + int(threadIdx.x % LANES)) * 4 + row % 4;
}

/* Applies token i to one column of the state. Returns this lane's partial sum of the output. */
template <int KEY>
__device__ __forceinline__ float absorb(const token_batch<KEY> &batch, int i, int column,
                                        float (&state)[KEY / LANES])
{
    float recalled = 0, out = 0;
#pragma unroll
    for (int row = 0; row < KEY / LANES; row++) {
        state[row] *= batch.decay[i][channel_of(row)];
        recalled += batch.k[i][channel_of(row)] * state[row];
    }
    const float correction = batch.beta[i][0] * (batch.v[i][column] - lane_sum<LANES>(recalled));
#pragma unroll
    for (int row = 0; row < KEY / LANES; row++) {
        state[row] += batch.k[i][channel_of(row)] * correction;
        out += batch.q[i][channel_of(row)] * state[row];
    }
    return out;
}

} // namespace

template <int KEY, typename T>
static __global__ void __launch_bounds__(THREADS, 2) gdn_prefill_tokens(const prefill_args<T> args)
{
    constexpr int ROWS = KEY / LANES, SIZE = token_batch<KEY>::SIZE;
    __shared__ token_batch<KEY> batches[2];
    const prefill_shape &s = args.shape;
    const int strips = (s.dv + TOKEN_STRIP - 1) / TOKEN_STRIP, sequence = int(blockIdx.x) / strips;
    const int value = int(blockIdx.x) % strips * TOKEN_STRIP;
    const int column = int(threadIdx.x) / LANES * COLUMNS, own = value + column;
    const int64_t token = int64_t(sequence) * s.t, matrix = int64_t(sequence) * s.dk * s.dv + own;
    float state[COLUMNS][ROWS] = {};
    const auto for_each_element = [&](auto visit) {
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++)
            if (const int row = i / COLUMNS, j = i % COLUMNS;
                channel_of(row) < s.dk && own + j < s.dv)
                visit(state[j][row], matrix + channel_of(row) * s.dv + j);
    };

    batch_fetch<KEY, T> fetch;
    fetch.start(batches[0], args, token, s.t, value);
    for_each_element([&](float &element, int64_t at) { element = __ldg(args.s0 + at); });
    for (int first = 0; first < s.t; first += SIZE) {
        fetch.finish(batches[first / SIZE % 2]);
        __syncthreads();
        if (const int next = first + SIZE; next < s.t)
            fetch.start(batches[next / SIZE % 2], args, token + next, s.t - next, value);
        const token_batch<KEY> &batch = batches[first / SIZE % 2];
#pragma unroll 4
        for (int i = 0; i < min(SIZE, s.t - first); i++) {
            /* Even lanes sum the first column's output and odd lanes the second's. */
            const float left = absorb(batch, i, column, state[0]);
            const float right = absorb(batch, i, column + 1, state[1]);
            const int j = int(threadIdx.x % 2);
            float out = (j ? right : left) + __shfl_xor_sync(ALL_LANES, j ? left : right, 1);
#pragma unroll
            for (int distance = 2; distance < LANES; distance *= 2)
                out += __shfl_xor_sync(ALL_LANES, out, distance);
            if (threadIdx.x % LANES < COLUMNS && own + j < s.dv)
                args.out[(token + first + i) * s.dv + own + j] = T(out);
        }
    }
    for_each_element([&](const float &element, int64_t at) { args.s1[at] = element; });
}

template <typename T> static kb_status launch(kb_call *call)
{
    const prefill_args<T> args = prefill_args_of<T>(call);
    const prefill_shape &s = args.shape;
    const auto kernel = s.dk <= 64    ? gdn_prefill_tokens<64, T>
                        : s.dk <= 128 ? gdn_prefill_tokens<128, T>
                                      : gdn_prefill_tokens<MAX_KEY_LENGTH, T>;
    const unsigned blocks = unsigned(s.sequences * ((s.dv + TOKEN_STRIP - 1) / TOKEN_STRIP));
    kernel<<<blocks, THREADS, 0, cudaStream_t(call->stream)>>>(args);
    return kb_cuda_status(call, cudaGetLastError());
}

kb_status gdn_prefill_token_by_token(kb_call *call)
{
    return prefill_is_bf16(call) ? launch<bf16>(call) : launch<float>(call);
}
