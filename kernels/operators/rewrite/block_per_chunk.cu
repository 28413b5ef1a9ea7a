/* Bound by memory bandwidth and nothing else. A block takes one run of the buffer, and each of its
 * threads reads LOADS vectors and writes them back. Neither cache hints nor prefetching gain
 * anything on an H200. */
#include "common/prefetch.cuh"
#include "common/vectors.cuh"
#include "kbench_math.h"
#include "rewrite.h"

template <int THREADS, int LOADS>
static __global__ void __launch_bounds__(THREADS) rewrite_chunks(float *buffer, int64_t count)
{
    constexpr int STEP = THREADS * VECTOR;
    const int64_t first = int64_t(blockIdx.x) * (LOADS * STEP) + threadIdx.x * VECTOR;
    float4 held[LOADS] = {};
#pragma unroll
    for (int i = 0; i < LOADS; i++)
        if (first + i * STEP < count)
            held[i] = load_vector(buffer + first + i * STEP);
#pragma unroll
    for (int i = 0; i < LOADS; i++)
        if (first + i * STEP < count)
            store_vector(buffer + first + i * STEP, -1.0F * held[i]);
}

template <int THREADS, int LOADS> static kb_status launch(kb_call *call, const kb_tensor *buffer)
{
    const int64_t count = kb_element_count(buffer), chunk = THREADS * LOADS * VECTOR;
    const unsigned blocks = unsigned((count + chunk - 1) / chunk);
    rewrite_chunks<THREADS, LOADS><<<blocks, THREADS, 0, cudaStream_t(call->stream)>>>(
        static_cast<float *>(buffer->data), count);
    return kb_cuda_status(call, cudaGetLastError());
}

/* Few threads start sooner, which shows on the smallest buffers. On large ones more than one load
 * in flight for each thread costs up to 5%. */
kb_status rewrite_block_per_chunk(kb_call *call)
{
    const kb_tensor *buffer = &call->tensors[BUFFER];
    return call->params[BYTES].integer <= 2 * MIB ? launch<256, 4>(call, buffer)
                                                  : launch<256, 1>(call, buffer);
}
