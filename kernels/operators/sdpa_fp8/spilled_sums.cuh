/* spilled_sums.cuh: keeps the accumulators of a long row small, so that they stay accurate.
 *
 * FP8 wgmma truncates each term to about 14 bits below the accumulator's leading bit. Where v has a
 * non-zero mean, the accumulator grows with every key, and so does what each term loses: 2.5% of
 * the sum by 1,536 keys, and 25% by 16,384. So the accumulators are regularly spilled to sums in
 * shared memory. There is room only for bf16, but a spill subtracts from the accumulator what it
 * really added to the sum, so the rounding error stays in the accumulator and is not lost. */
#ifndef SDPA_FP8_SPILLED_SUMS_CUH
#define SDPA_FP8_SPILLED_SUMS_CUH

#include "softmax.cuh"

/* A spill moves 1.5 times the accumulator, which then grows through zero, from -1/3 to 2/3 of an
 * interval's sum. That about halves its mean size, so spills can be half as frequent. */
constexpr float OVERSHOOT = 1.5F;

/* The first interval starts from zero, so it is the shorter one. The error grows with both. */
constexpr int FIRST_SPILL_KEYS = 2112, SPILL_KEYS = 2496;

/* Must be in shared memory. Each consumer thread has its own sums. */
class spilled_sums
{
    using bf16 = __nv_bfloat16;
    uint4 sums[HEAD / 16][CONSUMERS * WARPGROUP_THREADS];

    /* a * b + c, on pairs of bf16. */
    static __device__ __forceinline__ uint32_t fma_pairs(uint32_t a, float b, uint32_t c)
    {
        uint32_t result;
        asm("fma.rn.bf16x2 %0, %1, %2, %3;"
            : "=r"(result)
            : "r"(a), "r"(pack_pair<bf16>(b, b)), "r"(c));
        return result;
    }

    static __device__ __forceinline__ void spill_pair(float *acc, float share, uint32_t &sums)
    {
        const uint32_t before = sums;
        sums = fma_pairs(pack_pair<bf16>(acc[0], acc[1]), share, before);
        add_pair(acc, fma_pairs(sums, -1, before));
    }

    static __device__ __forceinline__ void add_pair(float *acc, uint32_t pair)
    {
        const float2 wide = unpack_pair<bf16>(pair);
        acc[0] += wide.x;
        acc[1] += wide.y;
    }

  public:
    /* Moves about `share` times the accumulators to the sums, which start from zero if `first`. */
    __device__ __forceinline__ void spill(float (&acc)[HEAD / 2], float share, bool first)
    {
#pragma unroll
        for (int j = 0; j < HEAD / 16; j++) {
            uint4 own = first ? uint4{} : sums[j][threadIdx.x];
            spill_pair(&acc[8 * j], share, own.x);
            spill_pair(&acc[8 * j + 2], share, own.y);
            spill_pair(&acc[8 * j + 4], share, own.z);
            spill_pair(&acc[8 * j + 6], share, own.w);
            sums[j][threadIdx.x] = own;
            __syncwarp(); /* Keeps the loads apart. All at once, they would need 32 registers. */
        }
    }

    __device__ __forceinline__ void add_to(float (&acc)[HEAD / 2]) const
    {
#pragma unroll
        for (int j = 0; j < HEAD / 16; j++) {
            const uint4 own = sums[j][threadIdx.x];
            add_pair(&acc[8 * j], own.x);
            add_pair(&acc[8 * j + 2], own.y);
            add_pair(&acc[8 * j + 4], own.z);
            add_pair(&acc[8 * j + 6], own.w);
        }
    }
};

#endif
