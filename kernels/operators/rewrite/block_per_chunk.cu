/* Bound by memory bandwidth alone. A CTA takes one contiguous range of the buffer, and each thread
 * reads LOADS float4s and writes them back. Neither cache hints nor prefetching help on an H200. */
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

/* Fewer threads launch sooner, which matters on the smallest buffers. On large ones, more than one
 * load in flight per thread costs up to 5%. */
kb_status rewrite_block_per_chunk(kb_call *call)
{
    const kb_tensor *buffer = &call->tensors[BUFFER];
    return call->params[BYTES].integer <= 2 * MIB ? launch<256, 4>(call, buffer)
                                                  : launch<256, 1>(call, buffer);
}
