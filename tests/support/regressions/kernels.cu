/* The CUDA half of regressions.py. With HEAD set, each function is slower for the reason in its
 * name, and gives the same answer. */
#include <cuda_fp16.h>

#define LAUNCHER(name, type)                                                                       \
    extern "C" void name(const type *x, type *out, type *spare, int n, cudaStream_t stream)

enum { THREADS = 256, ROWS = 64, WIDTH = 2048 };

static __device__ int thread_index()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

static __global__ void __launch_bounds__(THREADS, HEAD ? 8 : 1)
    normalize_columns(const float *x, float *out, int columns)
{
    float column[ROWS], sum = 0;
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        sum += fabsf(column[row] = x[row * columns + thread_index()]);
    sum = 1 / sum;
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        out[row * columns + thread_index()] = column[row] * sum;
}

LAUNCHER(spills, float)
{
    normalize_columns<<<n / ROWS / THREADS, THREADS, 0, stream>>>(x, out, n / ROWS);
}

static __global__ void double_halves(const half *x, half *out)
{
    if (HEAD) {
        for (int i = 0; i < 8; i++) {
            const int at = (blockIdx.x * 8 + i) * THREADS + threadIdx.x;
            out[at] = x[at] + x[at];
        }
        return;
    }
    uint4 packed = ((const uint4 *)x)[thread_index()];
    half2 *pairs = (half2 *)&packed;
    for (int i = 0; i < 4; i++)
        pairs[i] += pairs[i];
    ((uint4 *)out)[thread_index()] = packed;
}

LAUNCHER(narrow_loads, half)
{
    double_halves<<<n / 8 / THREADS, THREADS, 0, stream>>>(x, out);
}

static __global__ void double_sixteen(const float *x, float *out)
{
    for (int i = 0; i < 16; i++) {
        const int at =
            HEAD ? thread_index() * 16 + i : (blockIdx.x * 16 + i) * THREADS + threadIdx.x;
        out[at] = 2 * x[at];
    }
}

LAUNCHER(uncoalesced, float)
{
    double_sixteen<<<n / 16 / THREADS, THREADS, 0, stream>>>(x, out);
}

template <int PADDING> static __global__ void transpose(const float *x, float *out, int height)
{
    __shared__ float tile[32][32 + PADDING];
    const int left = blockIdx.x * 32, top = blockIdx.y * 32;
    for (int y = threadIdx.y; y < 32; y += 8)
        tile[y][threadIdx.x] = x[(top + y) * WIDTH + left + threadIdx.x];
    __syncthreads();
    for (int y = threadIdx.y; y < 32; y += 8)
        out[(left + y) * height + top + threadIdx.x] = tile[threadIdx.x][y];
}

LAUNCHER(bank_conflicts, float)
{
    transpose<!HEAD>
        <<<dim3(WIDTH / 32, n / WIDTH / 32), dim3(32, 8), 0, stream>>>(x, out, n / WIDTH);
}

static __global__ void transpose_directly(const float *x, float *out, int height)
{
    for (int y = blockIdx.y * 32 + threadIdx.y; y < blockIdx.y * 32 + 32; y += 8)
        out[(blockIdx.x * 32 + threadIdx.x) * height + y] =
            x[y * WIDTH + blockIdx.x * 32 + threadIdx.x];
}

LAUNCHER(uncoalesced_stores, float)
{
    (HEAD ? transpose_directly
          : transpose<1>)<<<dim3(WIDTH / 32, n / WIDTH / 32), dim3(32, 8), 0, stream>>>(x, out,
                                                                                        n / WIDTH);
}

static __global__ void double_each(const float *x, float *out, int n)
{
    for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x)
        out[i] = 2 * x[i];
}

LAUNCHER(occupancy, float)
{
    const int shared_bytes = HEAD ? 72 << 10 : 0;
    cudaFuncSetAttribute(double_each, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
    double_each<<<n / 4 / THREADS, THREADS, shared_bytes, stream>>>(x, out, n);
}

LAUNCHER(idle_sms, float)
{
    double_each<<<HEAD ? 48 : 132, 1024, 0, stream>>>(x, out, n);
}

LAUNCHER(added_copy, float)
{
    if (HEAD)
        cudaMemcpyAsync(spare, x, n * sizeof *x, cudaMemcpyDefault, stream);
    double_each<<<n / 4 / THREADS, THREADS, 0, stream>>>(HEAD ? spare : x, out, n);
}

LAUNCHER(lost_overlap, float)
{
    static cudaStream_t side;
    static cudaEvent_t event;
    if (!side) {
        cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
        cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    }
    cudaEventRecord(event, stream);
    cudaStreamWaitEvent(side, event);
    double_each<<<32, 1024, 0, stream>>>(x, out, n / 2);
    double_each<<<32, 1024, 0, HEAD ? stream : side>>>(x + n / 2, out + n / 2, n / 2);
    cudaEventRecord(event, side);
    cudaStreamWaitEvent(stream, event);
}

/* Newton's method for the inverse of a number from 1 to 2. */
template <typename real, int STEPS, bool SYNCHRONIZE = false, bool DIVERGE = false>
static __global__ void invert(const float *x, float *out)
{
    const real value = x[thread_index()];
    real inverse = 0.5;
    if (DIVERGE && threadIdx.x % 2) {
        for (int step = 0; step < STEPS; step++)
            inverse += inverse * (1 - value * inverse);
    } else {
        for (int step = 0; step < STEPS; step++) {
            inverse *= 2 - value * inverse;
            if (SYNCHRONIZE && step % 2)
                __syncthreads();
        }
    }
    out[thread_index()] = inverse;
}

LAUNCHER(barriers, float)
{
    invert<float, 64, HEAD><<<n / 1024, 1024, 0, stream>>>(x, out);
}

LAUNCHER(instructions, float)
{
    invert<float, HEAD ? 96 : 64><<<n / THREADS, THREADS, 0, stream>>>(x, out);
}

LAUNCHER(divergence, float)
{
    invert<float, 64, false, HEAD><<<n / THREADS, THREADS, 0, stream>>>(x, out);
}

LAUNCHER(fp64, float)
{
    (HEAD ? invert<double, 64> : invert<float, 64>)<<<n / THREADS, THREADS, 0, stream>>>(x, out);
}

static __global__ void sum_rows(const float *x, float *out)
{
    float sum = 0;
    for (int i = threadIdx.x; i < WIDTH; i += THREADS)
        sum += x[blockIdx.x * WIDTH + i];
    for (int lanes = 16; !HEAD && lanes; lanes /= 2)
        sum += __shfl_down_sync(~0U, sum, lanes);
    if (HEAD || threadIdx.x % 32 == 0)
        atomicAdd(&out[blockIdx.x], sum);
}

LAUNCHER(atomics, float)
{
    cudaMemsetAsync(out, 0, n / WIDTH * sizeof *out, stream);
    sum_rows<<<n / WIDTH, THREADS, 0, stream>>>(x, out);
}
