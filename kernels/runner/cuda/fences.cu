/* What the timer puts around a sample. */
#include "runner/cuda/kernels.h"

static __device__ uint64_t now_ns()
{
    uint64_t ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

/* Holds the stream, so that the CPU has queued all of the impl's work before any of it starts. */
extern "C" __global__ void kbench_sample_begin(uint64_t hold_ns)
{
    const uint64_t start_ns = now_ns();
    while (now_ns() - start_ns < hold_ns)
        continue;
}

extern "C" __global__ void kbench_sample_end()
{
}

void launch_begin_marker(int64_t hold_ns, cudaStream_t stream)
{
    kbench_sample_begin<<<1, 1, 0, stream>>>((uint64_t)hold_ns);
}

void launch_end_marker(cudaStream_t stream)
{
    kbench_sample_end<<<1, 1, 0, stream>>>();
}

constexpr int READ_THREADS = 256, READS_PER_THREAD = 4;

/* Fills L2 with clean lines. The buffer never holds the value tested for, so nothing is stored. */
static __global__ void read_all(uint4 *buffer)
{
    const int64_t first = (int64_t)blockIdx.x * READ_THREADS * READS_PER_THREAD + threadIdx.x;
    unsigned seen = 0;
    for (int i = 0; i < READS_PER_THREAD; i++) {
        const uint4 piece = __ldcg(&buffer[first + (int64_t)i * READ_THREADS]);
        seen |= piece.x | piece.y | piece.z | piece.w;
    }
    if (seen == 1)
        buffer->x = 0;
}

void launch_read_all(void *buffer, int64_t bytes, cudaStream_t stream)
{
    const int64_t blocks = bytes / (int64_t)(sizeof(uint4) * READ_THREADS * READS_PER_THREAD);
    read_all<<<(unsigned)blocks, READ_THREADS, 0, stream>>>((uint4 *)buffer);
}

static __global__ void find_tick(uint64_t *tick_ns)
{
    uint64_t least = UINT64_MAX, last = now_ns();
    for (int steps = 0; steps < 64;) {
        const uint64_t now = now_ns();
        if (now == last)
            continue;
        least = now - last < least ? now - last : least;
        last = now;
        steps++;
    }
    *tick_ns = least;
}

void launch_find_tick(uint64_t *tick_ns, cudaStream_t stream)
{
    find_tick<<<1, 1, 0, stream>>>(tick_ns);
}
