/* barrier.cuh: mbarriers, and the ring of stages that a producer fills for its consumers. */
#ifndef KB_HOPPER_BARRIER_CUH
#define KB_HOPPER_BARRIER_CUH

#include <stdint.h>

__device__ __forceinline__ uint32_t shared_address(const void *pointer)
{
    return uint32_t(__cvta_generic_to_shared(pointer));
}

/* Between ordinary stores to shared memory and their use by the tensor cores or the copy engine:
 * each writing thread calls it before the barrier. */
__device__ __forceinline__ void fence_for_async_reads()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* __syncthreads() has id 0, so ids run from 1 to 15. */
__device__ __forceinline__ void sync_threads(int id, int threads)
{
    asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

/* In shared memory. A phase ends when the arrivals, and any bytes announced, are all in. */
struct mbarrier {
    uint64_t state;

    __device__ __forceinline__ void init_unfenced(int arrivals)
    {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                     "r"(arrivals)
                     : "memory");
    }

    /* By one thread, before a __syncthreads(). */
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

    /* Until the phase of that parity has ended. On a new barrier, parity 1 returns at once. */
    __device__ __forceinline__ void wait(uint32_t parity)
    {
        asm volatile("{\n.reg .pred ended;\nagain:\n"
                     "mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
                     "@!ended bra again;\n}" ::"r"(shared_address(this)),
                     "r"(parity)
                     : "memory");
    }
};

/* Producer and consumers count the same steps from 0, and step i uses stage i % STAGES. */
template <int STAGES> struct stage_ring {
    mbarrier full[STAGES], empty[STAGES];

    /* One fence serves all: one after each barrier shows in a short kernel's time. */
    __device__ __forceinline__ void init(int producer_arrivals, int consumer_arrivals)
    {
        for (int stage = 0; stage < STAGES; stage++) {
            full[stage].init_unfenced(producer_arrivals);
            empty[stage].init_unfenced(consumer_arrivals);
        }
        fence_for_async_reads();
    }

    /* The producer waits for room, and gets the barrier on which its loads complete. */
    __device__ __forceinline__ mbarrier &acquire(uint32_t step)
    {
        empty[step % STAGES].wait((step / STAGES & 1) ^ 1);
        return full[step % STAGES];
    }

    __device__ __forceinline__ void wait_until_full(uint32_t step)
    {
        full[step % STAGES].wait(step / STAGES & 1);
    }

    /* By every lane of a consumer warp, which counts as one arrival. */
    __device__ __forceinline__ void release(uint32_t step)
    {
        __syncwarp();
        if (threadIdx.x % 32 == 0)
            empty[step % STAGES].arrive();
    }

    /* For a stage that the lanes read with their own loads, where each counts as an arrival.
     * Compute Sanitizer does not see that one lane can speak for the others. */
    __device__ __forceinline__ void release_by_each_lane(uint32_t step)
    {
        empty[step % STAGES].arrive();
    }
};

#endif
