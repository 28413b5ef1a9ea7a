/* softmax.cuh: the online softmax of the two rows in which a thread has scores.
 *
 * A row's weights (its unnormalised p) are 2^(factor * score + shift). Any shift gives the same
 * answer as long as the weights fit e4m3, so a step keeps the previous shift and skips the row
 * maximum. The partial sums, which the denominator needs anyway, are an upper bound on each weight.
 * Only if one of them exceeds e4m3's range does the warp find its row maxima, lower the shifts and
 * recompute the step's weights. */
#ifndef SDPA_FP8_SOFTMAX_CUH
#define SDPA_FP8_SOFTMAX_CUH

#include "common/exp2.cuh"
#include "common/hopper/wgmma_e4m3.cuh"
#include "common/lanes.cuh"
#include "geometry.h"

constexpr int SCORES = STAGE_KEYS / 2, STAGE_SLABS = STAGE_KEYS / SLAB_BYTES;

/* Which of the thread's two rows accumulator i belongs to: see tile.cuh. */
__device__ __forceinline__ constexpr int row_of_sum(int i)
{
    return i / 2 % 2;
}

/* A bit for each of a thread's scores in one row, set if the score's key is less than `keys` after
 * the thread's first. A thread has 2 adjacent keys of every 8. */
__device__ __forceinline__ uint32_t scores_within(int keys)
{
    const uint32_t clamped = uint32_t(min(max(keys, 0), int(STAGE_KEYS)));
    return (1U << (clamped / 8 * 2 + min(clamped % 8, 2U))) - 1;
}

/* `query` is the thread's first row, and `first_key` is the first key of this step. Tests of bits
 * compile to one instruction for several scores, where comparisons would take one for each. */
__device__ __forceinline__ void hide_masked(float (&scores)[SCORES], const attention_mask &mask,
                                            int query, int first_key)
{
    const int own_key = first_key + 2 * int(threadIdx.x % 4);
#pragma unroll
    for (int row = 0; row < 2; row++) {
        const int first = query + 8 * row + mask.lowest;
        const int end = min(query + 8 * row + mask.highest + 1, mask.sk);
        const uint32_t shown = scores_within(end - own_key) & ~scores_within(first - own_key);
#pragma unroll
        for (int i = 0; i < SCORES / 2; i++)
            if (!(shown & 1U << i))
                scores[i / 2 * 4 + 2 * row + i % 2] = -INFINITY;
    }
}

struct running_softmax {
    /* The shift gives a row's maximum the weight 16. That leaves 14 binades below it, and headroom
     * for a sum of equal weights. Until a row has seen a key, its shift makes every weight
     * overflow, which forces the search for a maximum. */
    static constexpr float LOG2_OF_PEAK = 4, NO_KEY_YET = 1e30F;

    float shift[2] = {NO_KEY_YET, NO_KEY_YET};
    float total[2] = {}; /* this thread's part of the row's sum of weights */
    float kept[2];       /* the factor that rescales earlier sums after lower_shifts() */
    float sums[4];       /* of the step's weights, two for each row */

    __device__ __forceinline__ void lower_shifts(const float (&scores)[SCORES], float factor)
    {
        float peaks[4] = {scores[0], scores[1], scores[2], scores[3]};
#pragma unroll
        for (int i = 4; i < SCORES; i++)
            peaks[i % 4] = fmaxf(peaks[i % 4], scores[i]);
#pragma unroll
        for (int row = 0; row < 2; row++) {
            const float peak = lane_max<4>(fmaxf(peaks[2 * row], peaks[2 * row + 1]));
            const float lowered = fminf(shift[row], LOG2_OF_PEAK - factor * peak);
            kept[row] = quick_exp2(lowered - shift[row]);
            shift[row] = lowered;
            total[row] *= kept[row];
        }
    }

    /* Computes the step's weights with the present shifts. Returns whether one of this thread's may
     * have overflowed. */
    __device__ __forceinline__ bool weigh(const float (&scores)[SCORES], float factor,
                                          fragment (&weights)[STAGE_SLABS])
    {
#pragma unroll
        for (int j = 0; j < STAGE_SLABS; j++) {
            float exact[16];
#pragma unroll
            for (int i = 0; i < 16; i++) {
                exact[i] = quick_exp2(fmaf(scores[16 * j + i], factor, shift[row_of_sum(i)]));
                sums[i % 4] = j == 0 && i < 4 ? exact[i] : sums[i % 4] + exact[i];
            }
            weights[j] = pack_e4m3_fragment(exact);
        }
        pin(weights);
        return fmaxf(fmaxf(sums[0], sums[1]), fmaxf(sums[2], sums[3])) > float(MAX_E4M3);
    }

    /* Adds the weights of the last weigh() to the totals. */
    __device__ __forceinline__ void accept_weights()
    {
        total[0] += sums[0] + sums[1];
        total[1] += sums[2] + sums[3];
    }
};

#endif
