/* team_sum.cuh: an all-reduce over a team, called once for each row. A team is the threads with the
 * same threadIdx.y in all CTAs of a cluster. Teams do not wait for each other, and every sum has a
 * fixed order. */
#ifndef KB_COMMON_NORM_TEAM_SUM_CUH
#define KB_COMMON_NORM_TEAM_SUM_CUH

#include "common/hopper/barrier.cuh"
#include "common/lanes.cuh"

/* Each team needs a named barrier. A CTA has 16, and __syncthreads() uses one. */
constexpr int MAX_TEAMS = 15;
constexpr int MAX_CLUSTER_BLOCKS = 8;
constexpr int HALF_WARP = WARP_SIZE / 2;

/* Must be in shared memory. Rounds alternate between two sets of slots, so one barrier per round is
 * enough: a warp rewrites a set only after the next round's barrier, and every warp has read that
 * set before it arrives there. */
template <int MAX_THREADS> struct team_sums {
    float slots[2][MAX_THREADS / WARP_SIZE * MAX_CLUSTER_BLOCKS][2];
    mbarrier arrivals[2][MAX_TEAMS];

    /* All threads of the cluster call it once. */
    __device__ __forceinline__ void open([[maybe_unused]] int blocks)
    {
#if __CUDA_ARCH__ >= 900
        if (blocks == 1)
            return;
        if (threadIdx.x < 2)
            arrivals[threadIdx.x][threadIdx.y].init(1);
        asm volatile("fence.mbarrier_init.release.cluster;\n"
                     "barrier.cluster.arrive.relaxed;\n"
                     "barrier.cluster.wait;" ::
                         : "memory");
#endif
    }

    /* `round` counts the team's calls from 0, and `block` is this CTA's rank in the cluster. */
    __device__ __forceinline__ float2 sum(float2 own, unsigned round, int block, int blocks)
    {
        /* The lower half-warp reduces own.x and the upper own.y, which halves the shuffles. */
        const int lane = threadIdx.x % HALF_WARP, half = threadIdx.x / HALF_WARP % 2;
        const float given = __shfl_xor_sync(ALL_LANES, half ? own.x : own.y, HALF_WARP);
        float total = lane_sum<HALF_WARP>((half ? own.y : own.x) + given);
        const int block_warps = blockDim.x / WARP_SIZE, warps = block_warps * blocks;
        if (warps > 1) {
            float *const of_team = &slots[round % 2][threadIdx.y * warps][half];
            float *const slot = of_team + 2 * (block * block_warps + threadIdx.x / WARP_SIZE);
            if (blocks == 1) {
                if (lane == 0)
                    *slot = total;
                sync_threads(threadIdx.y + 1, blockDim.x);
            } else {
                exchange(total, slot, round, blocks, warps);
            }
            total = lane < warps ? of_team[2 * lane] : 0;
#pragma unroll 1
            for (int warp = lane + HALF_WARP; warp < warps; warp += HALF_WARP)
                total += of_team[2 * warp];
            total = lane_sum<HALF_WARP>(total);
        }
        return {__shfl_sync(ALL_LANES, total, 0), __shfl_sync(ALL_LANES, total, HALF_WARP)};
    }

  private:
    /* Writes a warp's sum to its slot in every CTA with st.async, and waits until this CTA has all
     * the sums. A cluster barrier would also wait for the thread's stores to global memory. */
    __device__ __forceinline__ void exchange([[maybe_unused]] float own,
                                             [[maybe_unused]] float *slot,
                                             [[maybe_unused]] unsigned round,
                                             [[maybe_unused]] int blocks,
                                             [[maybe_unused]] int warps)
    {
#if __CUDA_ARCH__ >= 900
        mbarrier &arrival = arrivals[round % 2][threadIdx.y];
        const int lane = threadIdx.x % HALF_WARP;
        if (threadIdx.x == 0)
            arrival.arrive_expecting(warps * sizeof(float2));
        if (lane < blocks)
            asm volatile("{ .reg .b32 slot, arrival;\n"
                         "mapa.shared::cluster.u32 slot, %0, %2;\n"
                         "mapa.shared::cluster.u32 arrival, %1, %2;\n"
                         "st.async.shared::cluster.mbarrier::complete_tx::bytes.f32"
                         " [slot], %3, [arrival]; }" ::"r"(shared_address(slot)),
                         "r"(shared_address(&arrival)), "r"(lane), "f"(own)
                         : "memory");
        arrival.wait(round / 2 % 2);
#endif
    }
};

#endif
