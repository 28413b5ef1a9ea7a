/* pacing.cuh: keeps the clusters close together along k, so that they share their loads in L2.
 *
 * Each GPC has its own clock, and under load they differ by about 2%. Over a long kernel the fast
 * ones get so far ahead that what they loaded has left L2 before the slow ones need it. Making them
 * wait costs nothing if all are resident: they have equal work, and the slowest sets the time.
 *
 * No result depends on this. Only a running cluster has a non-zero entry, and the one that is
 * furthest behind never waits. So it cannot deadlock, even if some clusters are not yet resident or
 * several launches overlap. */
#ifndef GROUPED_GEMM_PACING_CUH
#define GROUPED_GEMM_PACING_CUH

#include "common/lanes.cuh"

constexpr uint32_t PACING_STEPS = 16, MAX_PACED_CLUSTERS = 4 * WARP_SIZE;

/* Clusters drift too little before this step to be worth a cache miss on the checkpoints. */
constexpr uint32_t FIRST_PACED_STEP = 512;

/* The last checkpoint of each cluster, or 0. Not in the workspace, which would have to be
 * cleared by another launch. */
alignas(16) static __device__ uint32_t checkpoints[MAX_PACED_CLUSTERS];

__device__ __forceinline__ void publish_checkpoint(uint32_t cluster, uint32_t checkpoint)
{
    if (threadIdx.x % WARP_SIZE == 0)
        *static_cast<volatile uint32_t *>(&checkpoints[cluster % MAX_PACED_CLUSTERS]) = checkpoint;
}

/* One whole warp of a cluster calls it before each step. At every PACING_STEPS-th step, it waits
 * until all running clusters have reached the checkpoint before this one. */
__device__ __forceinline__ void keep_pace(uint32_t cluster, uint32_t step)
{
    if (step < FIRST_PACED_STEP || step % PACING_STEPS != 0)
        return;
    const uint32_t own = step / PACING_STEPS;
    publish_checkpoint(cluster, own);
    const auto is_behind = [=](uint32_t other) { return other != 0 && other + 1 < own; };
    uint4 seen;
    do {
        asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(seen.x), "=r"(seen.y), "=r"(seen.z), "=r"(seen.w)
                     : "l"(&checkpoints[threadIdx.x % WARP_SIZE * 4])
                     : "memory");
    } while (__any_sync(ALL_LANES, is_behind(seen.x) || is_behind(seen.y) || is_behind(seen.z) ||
                                       is_behind(seen.w)));
}

__device__ __forceinline__ void stop_pacing(uint32_t cluster)
{
    publish_checkpoint(cluster, 0);
}

#endif
