/* partials.cuh: reduces the teams' partial sums to dw and db, in a fixed order. First a CTA adds up
 * its teams in shared memory, then the clusters' sums are added up through the workspace, in L2. */
#ifndef KB_COMMON_NORM_PARTIALS_CUH
#define KB_COMMON_NORM_PARTIALS_CUH

#include "chunks.cuh"
#include "common/lanes.cuh"

/* `partials` has one row for each cluster: its sums for dw, followed by its sums for db. */
template <typename T> struct weight_gradients {
    float *partials;
    T *dw, *db;
    int n;
};

template <typename T> __device__ __forceinline__ void store_widened(float *to, const widened<T> &v)
{
#pragma unroll
    for (int i = 0; i < CHUNK_ELEMENTS<T>; i += VECTOR)
        store_vector(to + i, {v.at[i], v.at[i + 1], v.at[i + 2], v.at[i + 3]});
}

/* `of_teams` is [teams][GRADIENTS][strip], for this CTA's columns. */
template <int GRADIENTS, typename T>
__device__ __forceinline__ void add_up_teams(const weight_gradients<T> &to, const float *of_teams,
                                             int strip)
{
    const int thread = threadIdx.y * blockDim.x + threadIdx.x, threads = blockDim.x * blockDim.y;
#pragma unroll 1
    for (int at = thread * VECTOR; at < GRADIENTS * strip; at += threads * VECTOR) {
        const int gradient = at >= strip, column = (blockIdx.x - gradient) * strip + at;
        if (column >= to.n)
            continue;
        float4 sum = load_vector(of_teams + at);
#pragma unroll 1
        for (unsigned team = 1; team < blockDim.y; team++)
            sum = sum + load_vector(of_teams + team * GRADIENTS * strip + at);
        store_vector(to.partials + (blockIdx.y * GRADIENTS + gradient) * to.n + column, sum);
    }
}

/* A warp sums COLUMN_LANES float4s of columns, and reads CLUSTER_LANES clusters in parallel. */
constexpr int COLUMN_LANES = 4, CLUSTER_LANES = WARP_SIZE / COLUMN_LANES;

__device__ __forceinline__ float4 sum_of_clusters(const float *column, int width, bool exists)
{
    /* Enough to have the loads for all 66 clusters of an H100 in flight at once. */
    constexpr int LOADS = 9;
    const unsigned clusters = exists ? gridDim.y : 0;
    float4 sum = {};
#pragma unroll 1
    for (unsigned first = threadIdx.x % WARP_SIZE / COLUMN_LANES; first < clusters;
         first += LOADS * CLUSTER_LANES) {
        float4 parts[LOADS] = {};
#pragma unroll
        for (int i = 0; i < LOADS; i++)
            if (const unsigned cluster = first + i * CLUSTER_LANES; cluster < clusters)
                parts[i] = __ldcg(reinterpret_cast<const float4 *>(column + cluster * width));
#pragma unroll
        for (const float4 part : parts)
            sum = sum + part;
    }
#pragma unroll
    for (int distance = COLUMN_LANES; distance < WARP_SIZE; distance *= 2) {
        const auto other = [=](float own) { return __shfl_xor_sync(ALL_LANES, own, distance); };
        sum = sum + float4{other(sum.x), other(sum.y), other(sum.z), other(sum.w)};
    }
    return sum;
}

/* Adjacent tiles of columns go to different CTAs, so that short rows too use many SMs'
 * bandwidth. */
template <int GRADIENTS, typename T>
__device__ __forceinline__ void add_up_clusters(const weight_gradients<T> &to)
{
    constexpr int TILE = COLUMN_LANES * VECTOR;
    const int thread = threadIdx.y * blockDim.x + threadIdx.x, lane = thread % WARP_SIZE;
    const int blocks = gridDim.x * gridDim.y, block = blockIdx.y * gridDim.x + blockIdx.x;
    const int width = GRADIENTS * to.n, warps = blockDim.x * blockDim.y / WARP_SIZE * blocks;
#pragma unroll 1
    for (int tile = thread / WARP_SIZE * blocks + block; tile * TILE < width; tile += warps) {
        const int at = tile * TILE + lane % COLUMN_LANES * VECTOR;
        const float4 sum = sum_of_clusters(to.partials + at, width, at < width);
        if (lane < COLUMN_LANES && at < width) {
            T *const gradient = at < to.n ? to.dw + at : to.db + (at - to.n);
#pragma unroll
            for (int i = 0; i < VECTOR; i++)
                gradient[i] = T(element(sum, i));
        }
    }
}

#endif
