/* Kernels that do nothing but saturate one unit of the GPU. */
#include <mma.h>

#include "runner/cuda/kernels.h"

constexpr int THREADS = 256, COPIES_PER_THREAD = 2;

static __global__ void copy_vectors(uint4 *__restrict__ to, const uint4 *__restrict__ from)
{
    const int64_t first = (int64_t)blockIdx.x * THREADS * COPIES_PER_THREAD + threadIdx.x;
    uint4 held[COPIES_PER_THREAD];
    for (int i = 0; i < COPIES_PER_THREAD; i++)
        held[i] = from[first + (int64_t)i * THREADS];
    for (int i = 0; i < COPIES_PER_THREAD; i++)
        to[first + (int64_t)i * THREADS] = held[i];
}

double launch_copy_limit(void *buffer, int64_t bytes, cudaStream_t stream)
{
    const int64_t per_block = THREADS * COPIES_PER_THREAD;
    const int64_t blocks = bytes / 2 / (int64_t)sizeof(uint4) / per_block;
    uint4 *from = (uint4 *)buffer;
    copy_vectors<<<(unsigned)blocks, THREADS, 0, stream>>>(from + blocks * per_block, from);
    return 2.0 * (double)(blocks * per_block) * sizeof(uint4);
}

constexpr int READS_PER_THREAD = 4;

/* Each row of the grid is one pass over the buffer. */
static __global__ void read_vectors(uint4 *buffer)
{
    const int64_t first = (int64_t)blockIdx.x * THREADS * READS_PER_THREAD + threadIdx.x;
    unsigned seen = 0;
    for (int i = 0; i < READS_PER_THREAD; i++) {
        const uint4 piece = __ldcg(&buffer[first + (int64_t)i * THREADS]);
        seen |= piece.x | piece.y | piece.z | piece.w;
    }
    if (seen == 1) /* Never, but the compiler cannot know. */
        buffer->x = 0;
}

double launch_read_limit(void *buffer, int64_t bytes, int passes, cudaStream_t stream)
{
    const int64_t block_bytes = THREADS * READS_PER_THREAD * sizeof(uint4);
    const int64_t blocks = bytes / block_bytes;
    if (blocks > 0)
        read_vectors<<<dim3((unsigned)blocks, passes), THREADS, 0, stream>>>((uint4 *)buffer);
    return (double)(blocks * block_bytes) * passes;
}

constexpr int FMA_CHAINS = 8, FMA_STEPS = 8192, FMA_BLOCKS_PER_SM = 4;

static __global__ void fma_chains(float *sink, float factor)
{
    float chains[FMA_CHAINS];
    for (int i = 0; i < FMA_CHAINS; i++)
        chains[i] = (float)(threadIdx.x + i);
#pragma unroll 64
    for (int step = 0; step < FMA_STEPS; step++)
        for (float &chain : chains)
            chain = fmaf(chain, factor, 1.0F);
    float sum = 0;
    for (const float chain : chains)
        sum += chain;
    if (sum < 0) /* Never, but the compiler cannot know. */
        *sink = sum;
}

double launch_fp32_limit(const kb_device *facts, float *sink, cudaStream_t stream)
{
    const int blocks = facts->sm_count * FMA_BLOCKS_PER_SM;
    fma_chains<<<blocks, THREADS, 0, stream>>>(sink, 0.999F);
    return 2.0 * blocks * THREADS * FMA_CHAINS * FMA_STEPS;
}

/* In one step each warp multiplies 16 x 16 by 16 x 128, in fp16. */
constexpr int MMA_STEPS = 2048, MMA_COLUMNS = 128, MMA_BLOCKS_PER_SM = 2;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define EIGHT(acc, at)                                                                             \
    "+f"(acc[at]), "+f"(acc[at + 1]), "+f"(acc[at + 2]), "+f"(acc[at + 3]), "+f"(acc[at + 4]),     \
        "+f"(acc[at + 5]), "+f"(acc[at + 6]), "+f"(acc[at + 7])

static __device__ float wgmma_repeatedly(const __half *tile)
{
    /* Unswizzled 8 x 8 core matrices: 128 bytes apart along k, and 256 along n. */
    const uint64_t descriptor = (__cvta_generic_to_shared(tile) & 0x3FFFF) >> 4 |
                                (uint64_t)(128 >> 4) << 16 | (uint64_t)(256 >> 4) << 32;
    const uint32_t a = ((const uint32_t *)tile)[threadIdx.x];
    float acc[MMA_COLUMNS / 2] = {};
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll 8
    for (int step = 0; step < MMA_STEPS; step++)
        asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 "
                     "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
                     "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,"
                     "%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,"
                     "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63},"
                     "{%64,%64,%64,%64}, %65, 1, 1, 1, 0;"
                     : EIGHT(acc, 0), EIGHT(acc, 8), EIGHT(acc, 16), EIGHT(acc, 24), EIGHT(acc, 32),
                       EIGHT(acc, 40), EIGHT(acc, 48), EIGHT(acc, 56)
                     : "r"(a), "l"(descriptor));
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    asm volatile("wgmma.wait_group.sync.aligned 0;" : EIGHT(acc, 0)::"memory");
    return acc[0];
}
#endif

template <typename Accumulator> static __device__ float wmma_repeatedly(const __half *tile)
{
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, __half, row_major> a;
    fragment<matrix_b, 16, 16, 16, __half, col_major> b;
    fragment<accumulator, 16, 16, 16, Accumulator> acc[MMA_COLUMNS / 16];
    load_matrix_sync(a, tile, 16);
    load_matrix_sync(b, tile, 16);
    for (int i = 0; i < MMA_COLUMNS / 16; i++)
        fill_fragment(acc[i], (Accumulator)(float)i);
    for (int step = 0; step < MMA_STEPS; step++)
        for (auto &sum : acc)
            mma_sync(sum, a, b, sum);
    float total = 0;
    for (const auto &sum : acc)
        for (int i = 0; i < sum.num_elements; i++)
            total += (float)sum.x[i];
    return total;
}

template <typename Accumulator>
static __global__ void __launch_bounds__(THREADS, MMA_BLOCKS_PER_SM) mma_chains(float *sink)
{
    __shared__ alignas(128) __half tile[16 * MMA_COLUMNS];
    for (unsigned i = threadIdx.x; i < 16 * MMA_COLUMNS; i += THREADS)
        tile[i] = __float2half((float)kb_random_uniform(0, i));
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    const float sum = sizeof(Accumulator) == sizeof(float) ? wgmma_repeatedly(tile)
                                                           : wmma_repeatedly<Accumulator>(tile);
#else
    __syncthreads();
    const float sum = wmma_repeatedly<Accumulator>(tile);
#endif
    if (sum < 0)
        *sink = sum;
}

template <typename Accumulator>
static double launch_mma_chains(const kb_device *facts, float *sink, cudaStream_t stream)
{
    const int blocks = facts->sm_count * MMA_BLOCKS_PER_SM;
    mma_chains<Accumulator><<<blocks, THREADS, 0, stream>>>(sink);
    return 2.0 * blocks * (THREADS / 32) * 16 * 16 * MMA_COLUMNS * MMA_STEPS;
}

double launch_fp16_accumulate_limit(const kb_device *facts, float *sink, cudaStream_t stream)
{
    return launch_mma_chains<__half>(facts, sink, stream);
}

double launch_tensor_limit(const kb_device *facts, float *sink, cudaStream_t stream)
{
    /* Hopper and the datacentre Blackwells reach their peak rate only with their own instructions
     * (wgmma, tcgen05). A lower rate would be mistaken for the peak, so none is reported. */
    cudaFuncAttributes built;
    const int capability = facts->compute_capability;
    if (cudaFuncGetAttributes(&built, mma_chains<float>) != cudaSuccess ||
        (capability >= 90 && capability < 120 && !(capability == 90 && built.ptxVersion == 90)))
        return 0;
    return launch_mma_chains<float>(facts, sink, stream);
}
