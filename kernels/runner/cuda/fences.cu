/* What the timer puts around a sample. */
#include "runner/cuda/kernels.h"

static __device__ uint64_t now_ns()
{
    uint64_t ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

static __device__ void idle_until(uint64_t deadline_ns)
{
    while (now_ns() < deadline_ns)
        continue;
}

/* The GPU's front end needs this long to fetch the commands that the CPU queued last. */
constexpr uint64_t FETCH_NS = 10000;

/* Blocks the stream, so that the CPU has queued all of the impl's work before any of it starts. */
extern "C" __global__ void kbench_sample_begin(marker_stamps *stamps, stream_hold hold)
{
    bool timed_out = false;
    if (hold.released) {
        const uint64_t deadline_ns = now_ns() + hold.timeout_ns;
        while (*hold.released < hold.ticket && !timed_out)
            timed_out = now_ns() > deadline_ns;
        idle_until(now_ns() + FETCH_NS);
    }
    stamps->hold_timed_out = timed_out;
    stamps->begin_ns = now_ns();
}

extern "C" __global__ void kbench_sample_end(marker_stamps *stamps)
{
    stamps->end_ns = now_ns();
}

void launch_begin_marker(marker_stamps *stamps, stream_hold hold, cudaStream_t stream)
{
    kbench_sample_begin<<<1, 1, 0, stream>>>(stamps, hold);
}

void launch_end_marker(marker_stamps *stamps, cudaStream_t stream)
{
    kbench_sample_end<<<1, 1, 0, stream>>>(stamps);
}

/* One spinning thread draws next to no power, and keeps the clocks from dropping to idle. */
static __global__ void rest(const marker_stamps *last, float factor, uint64_t max_ns)
{
    const float wanted_ns = factor * (float)(last->end_ns - last->begin_ns);
    idle_until(last->end_ns + (uint64_t)fminf(wanted_ns, (float)max_ns));
}

void launch_rest(const marker_stamps *last, float factor, uint64_t max_ns, cudaStream_t stream)
{
    rest<<<1, 1, 0, stream>>>(last, factor, max_ns);
}

constexpr uint64_t CLOCK_WINDOW_NS = 100000, MAX_CLOCK_WAIT_NS = 250000000;
constexpr float NEAR_FULL_CLOCK = 0.985F; /* the real clock wanders by up to 1% at one setting */
static __device__ float full_clock_ghz;

static __device__ float count_clock_ghz()
{
    idle_until(now_ns() + 1); /* to the edge of a tick */
    const uint64_t start_ns = now_ns();
    const long long start = clock64();
    idle_until(start_ns + CLOCK_WINDOW_NS);
    return (float)(clock64() - start) / (float)(now_ns() - start_ns);
}

static __global__ void await_clock()
{
    const uint64_t deadline_ns = now_ns() + MAX_CLOCK_WAIT_NS;
    float ghz = count_clock_ghz();
    while (ghz < NEAR_FULL_CLOCK * full_clock_ghz && now_ns() < deadline_ns)
        ghz = count_clock_ghz();
    /* If the clock does not recover, the current one counts as the full clock from now on. */
    if (ghz > full_clock_ghz || ghz < NEAR_FULL_CLOCK * full_clock_ghz)
        full_clock_ghz = ghz;
}

void launch_await_clock(cudaStream_t stream)
{
    await_clock<<<1, 1, 0, stream>>>();
}

static __global__ void idle(uint64_t ns)
{
    idle_until(now_ns() + ns);
}

void launch_idle(uint64_t ns, cudaStream_t stream)
{
    idle<<<1, 1, 0, stream>>>(ns);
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

/* No store waits for a load, so no kernel with real work can move as many bytes much sooner. */
static __global__ void stream_through(uint4 *buffer, int64_t reads, int64_t writes)
{
    const int64_t first = (int64_t)blockIdx.x * READ_THREADS * READS_PER_THREAD + threadIdx.x;
    uint4 pieces[READS_PER_THREAD] = {};
    for (int i = 0; i < READS_PER_THREAD; i++)
        if (first + i * READ_THREADS < reads)
            pieces[i] = __ldcg(&buffer[first + i * READ_THREADS]);
    for (int i = 0; i < READS_PER_THREAD; i++)
        if (first + i * READ_THREADS < writes)
            buffer[reads + first + i * READ_THREADS] = make_uint4(0, 0, 0, 0);
    unsigned seen = 0;
    for (const uint4 &piece : pieces)
        seen |= piece.x | piece.y | piece.z | piece.w;
    if (seen == 1)
        buffer->x = 0;
}

void launch_stream_through(void *buffer, int64_t read_bytes, int64_t written_bytes,
                           cudaStream_t stream)
{
    const int64_t reads = read_bytes / 16, writes = written_bytes / 16;
    const int64_t blocks = max(reads, writes) / (READ_THREADS * READS_PER_THREAD) + 1;
    stream_through<<<(unsigned)blocks, READ_THREADS, 0, stream>>>((uint4 *)buffer, reads, writes);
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
