/* tile_queue.cuh: hands out tile numbers to the clusters, from a counter in global memory.
 *
 * Tiles differ in length under a mask, and SMs differ in clock, so a fixed assignment would leave
 * some SMs idle at the end. The first CTA of a cluster increments the counter and sends the number
 * to every CTA. A tile's result does not depend on which cluster computes it. */
#ifndef SDPA_FP8_TILE_QUEUE_CUH
#define SDPA_FP8_TILE_QUEUE_CUH

#include "common/hopper/barrier.cuh"

/* Must be in shared memory. Nothing here stops the first CTA from overwriting a number that another
 * has yet to read, so the caller must keep it fewer than SLOTS rounds ahead. */
template <int BLOCKS, int SLOTS> struct tile_queue {
    mbarrier arrived[SLOTS];
    uint32_t numbers[SLOTS];

    __device__ __forceinline__ void init_unfenced()
    {
        for (mbarrier &slot : arrived)
            slot.init_unfenced(1);
    }

    /* One thread of each CTA calls it, with `round` counting from 0. Cluster i starts with tile i
     * without asking, so the numbers start after those. */
    __device__ __forceinline__ uint32_t next(uint32_t *counter, uint32_t round)
    {
        const uint32_t slot = round % SLOTS;
        if (blockIdx.x % BLOCKS == 0) {
            const uint32_t number = gridDim.x / BLOCKS + atomicAdd(counter, 1);
            for (int block = 0; block < BLOCKS; block++)
                asm volatile("{\n.reg .b32 to, done;\nmapa.shared::cluster.u32 to, %0, %2;\n"
                             "mapa.shared::cluster.u32 done, %1, %2;\n"
                             "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 "
                             "[to], %3, [done];\n}" ::"r"(shared_address(&numbers[slot])),
                             "r"(shared_address(&arrived[slot])), "r"(block), "r"(number)
                             : "memory");
        }
        arrived[slot].arrive_expecting(sizeof *numbers);
        arrived[slot].wait(round / SLOTS & 1);
        return numbers[slot];
    }
};

#endif
