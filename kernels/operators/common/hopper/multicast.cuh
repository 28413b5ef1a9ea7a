/* multicast.cuh: TMA multicast, for a pipeline whose stages all CTAs of a cluster share. */
#ifndef KB_HOPPER_MULTICAST_CUH
#define KB_HOPPER_MULTICAST_CUH

#include "tma.cuh"

/* Replaces the __syncthreads() after initialising mbarriers that other CTAs will signal. */
__device__ __forceinline__ void publish_barriers_to_cluster()
{
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    __syncthreads();
    asm volatile("barrier.cluster.arrive.relaxed.aligned;\nbarrier.cluster.wait.aligned;" ::
                     : "memory");
}

/* Like ring.release(), but arrives at the ring of each of the cluster's BLOCKS CTAs. So a CTA must
 * not exit until its own ring has received every release. */
template <int BLOCKS, int STAGES>
__device__ __forceinline__ void release_in_cluster(stage_ring<STAGES> &ring, uint32_t step)
{
    __syncwarp();
    /* The branch is in the asm statement, because the compiler can merge a C++ branch with the code
     * that follows, and then no longer knows that the warp is converged. */
    asm volatile(
        "{\n.reg .pred idle;\n.reg .b32 there;\nsetp.ge.u32 idle, %1, %2;\n@idle bra done;\n"
        "mapa.shared::cluster.u32 there, %0, %1;\n"
        "mbarrier.arrive.shared::cluster.b64 _, [there];\ndone:\n}" ::"r"(
            shared_address(&ring.empty[step % STAGES])),
        "r"(threadIdx.x % 32), "n"(BLOCKS)
        : "memory");
}

/* Like load_box(), but writes the box to `to`, and signals `done`, in each of the BLOCKS CTAs. */
template <int BLOCKS>
__device__ __forceinline__ void multicast_box(void *to, const CUtensorMap &map, mbarrier &done,
                                              int x, int y, int z)
{
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster [%0], [%1, {%3, %4, %5}], [%2], %6;" ::"r"(shared_address(to)),
        "l"(&map), "r"(shared_address(&done)), "r"(x), "r"(y), "r"(z),
        "h"(uint16_t((1 << BLOCKS) - 1))
        : "memory");
}

#endif
