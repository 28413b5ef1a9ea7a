/* barrier.cuh: mbarriers, and the ring of stages of a producer-consumer pipeline. */
#ifndef KB_HOPPER_BARRIER_CUH
#define KB_HOPPER_BARRIER_CUH

#include <stdint.h>

__device__ __forceinline__ uint32_t shared_address(const void *pointer)
{
    return uint32_t(__cvta_generic_to_shared(pointer));
}

/* Makes ordinary stores to shared memory visible to the async proxy (wgmma and TMA). Every writing
 * thread calls it before it arrives at the barrier. */
__device__ __forceinline__ void fence_for_async_reads()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* A named barrier. __syncthreads() uses id 0, so `id` is 1 to 15. */
__device__ __forceinline__ void sync_threads(int id, int threads)
{
    asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

/* Must be in shared memory. A phase completes once all arrivals and all expected bytes are in. */
struct mbarrier {
    uint64_t state;

    __device__ __forceinline__ void init_unfenced(int arrivals)
    {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                     "r"(arrivals)
                     : "memory");
    }

    /* One thread calls it, and a __syncthreads() must follow. */
    __device__ __forceinline__ void init(int arrivals)
    {
        init_unfenced(arrivals);
        fence_for_async_reads();
    }

    __device__ __forceinline__ void arrive()
    {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this))
                     : "memory");
    }

    __device__ __forceinline__ void arrive_expecting(uint32_t bytes)
    {
        asm volatile(
            "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
            "r"(bytes)
            : "memory");
    }

    /* Waits for the phase with this parity to complete. On a new mbarrier, parity 1 returns at
     * once. */
    __device__ __forceinline__ void wait(uint32_t parity)
    {
        asm volatile("{\n.reg .pred ended;\nagain:\n"
                     "mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
                     "@!ended bra again;\n}" ::"r"(shared_address(this)),
                     "r"(parity)
                     : "memory");
    }
};

/* A full and an empty mbarrier for each pipeline stage. The producer and the consumers count the
 * same steps from 0, and step i uses stage i % STAGES. */
template <int STAGES> struct stage_ring {
    mbarrier full[STAGES], empty[STAGES];

    /* One fence covers all the mbarriers: a fence after each measurably slows a short kernel. */
    __device__ __forceinline__ void init(int producer_arrivals, int consumer_arrivals)
    {
        for (int stage = 0; stage < STAGES; stage++) {
            full[stage].init_unfenced(producer_arrivals);
            empty[stage].init_unfenced(consumer_arrivals);
        }
        fence_for_async_reads();
    }

    /* The producer waits until the stage is free. Returns the mbarrier for its loads to signal. */
    __device__ __forceinline__ mbarrier &acquire(uint32_t step)
    {
        empty[step % STAGES].wait((step / STAGES & 1) ^ 1);
        return full[step % STAGES];
    }

    __device__ __forceinline__ void wait_until_full(uint32_t step)
    {
        full[step % STAGES].wait(step / STAGES & 1);
    }

    /* Every lane of a consumer warp calls it, and the warp counts as one arrival. */
    __device__ __forceinline__ void release(uint32_t step)
    {
        __syncwarp();
        if (threadIdx.x % 32 == 0)
            empty[step % STAGES].arrive();
    }

    /* Each lane counts as an arrival. Use it for a stage that lanes read with ordinary loads, where
     * Compute Sanitizer would report a race if one lane arrived for the whole warp. */
    __device__ __forceinline__ void release_by_each_lane(uint32_t step)
    {
        empty[step % STAGES].arrive();
    }
};

#endif
