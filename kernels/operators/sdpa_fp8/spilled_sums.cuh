/* spilled_sums.cuh: accumulates the output of a long row in full fp32 precision.
 *
 * FP8 wgmma truncates each term to about 14 bits below the accumulator's leading bit. Where v has a
 * non-zero mean, the accumulator grows with every key, and so does what each term loses: 2.5% of
 * the sum by 1,536 keys, and 25% by 16,384. So every SPILL_STEPS steps the accumulators are added
 * to fp32 sums and cleared.
 *
 * Registers and shared memory are full, so those sums are in the workspace, and stay in L2. Each
 * thread has its own sums, so the order of the additions is fixed. */
#ifndef SDPA_FP8_SPILLED_SUMS_CUH
#define SDPA_FP8_SPILLED_SUMS_CUH

#include "softmax.cuh"

struct spilled_sums {
    static constexpr int QUADS = HEAD / 8, STRIDE = CONSUMERS * WARPGROUP_THREADS;

    float4 *const &all;
    uint32_t steps = 0; /* in the current tile */

    /* Volatile, or the compiler would keep the address in registers that the main loop needs. */
    __device__ __forceinline__ float4 *own() const
    {
        uint32_t thread;
        asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
        return all + (blockIdx.x * (QUADS * STRIDE) + thread);
    }

    __device__ __forceinline__ bool in_use() const
    {
        return steps >= SPILL_STEPS;
    }

    __device__ __forceinline__ void load(float4 (&sums)[QUADS]) const
    {
        const float4 *first = own();
#pragma unroll
        for (int j = 0; j < QUADS; j++)
            sums[j] = __ldcg(first + j * STRIDE);
    }

    __device__ __forceinline__ void count_two_steps(float (&acc)[HEAD / 2])
    {
        steps += 2;
        if (steps % SPILL_STEPS != 0)
            return;
        float4 *first = own();
        if (steps == SPILL_STEPS) {
#pragma unroll
            for (int j = 0; j < QUADS; j++)
                __stcg(first + j * STRIDE,
                       {acc[4 * j], acc[4 * j + 1], acc[4 * j + 2], acc[4 * j + 3]});
        } else {
#pragma unroll
            for (int j = 0; j < QUADS; j++)
                asm volatile(
                    "red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(first + j * STRIDE),
                    "f"(acc[4 * j]), "f"(acc[4 * j + 1]), "f"(acc[4 * j + 2]), "f"(acc[4 * j + 3])
                    : "memory");
        }
        /* Not `= 0`: the compiler would put the zeros in uniform registers that the main loop
         * needs. */
#pragma unroll
        for (int i = 0; i < HEAD / 2; i++)
            acc[i] -= acc[i];
    }

    /* Call it whenever the accumulators are rescaled, which is rare. It works in two halves,
     * because 16 loads at once would cost the main loop a register. */
    __device__ __forceinline__ void rescale(const float (&kept)[2])
    {
        if (!in_use())
            return;
        float4 *first = own();
#pragma unroll 1
        for (int half = 0; half < 2; half++, first += QUADS / 2 * STRIDE) {
            float4 sums[QUADS / 2];
#pragma unroll
            for (int j = 0; j < QUADS / 2; j++)
                sums[j] = __ldcg(first + j * STRIDE);
#pragma unroll
            for (int j = 0; j < QUADS / 2; j++)
                __stcg(first + j * STRIDE, {sums[j].x * kept[0], sums[j].y * kept[0],
                                            sums[j].z * kept[1], sums[j].w * kept[1]});
        }
    }

    /* Runs the last P V, which hides the latency of loading the sums, and then adds them to
     * `acc`. */
    template <typename Product>
    __device__ __forceinline__ void add_after(Product last_product, float (&acc)[HEAD / 2])
    {
        if (!in_use()) {
            last_product();
            return;
        }
        float4 sums[QUADS];
        load(sums);
        last_product();
#pragma unroll
        for (int j = 0; j < QUADS; j++) {
            acc[4 * j] += sums[j].x;
            acc[4 * j + 1] += sums[j].y;
            acc[4 * j + 2] += sums[j].z;
            acc[4 * j + 3] += sums[j].w;
        }
    }
};

#endif
