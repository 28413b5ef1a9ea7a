/* consumer.cuh: a warpgroup that computes one block of 64 queries in each tile. */
#ifndef SDPA_FP8_CONSUMER_CUH
#define SDPA_FP8_CONSUMER_CUH

#include "common/hopper/launch.cuh"
#include "pipeline.cuh"

/* A consumer has no ordinary registers to spare, so floats and pointers go in uniform ones too. */
__device__ __forceinline__ float uniform(float value)
{
    return __int_as_float(__reduce_max_sync(ALL_LANES, __float_as_int(value)));
}

template <typename T> __device__ __forceinline__ T *uniform(T *in_shared_memory)
{
    return static_cast<T *>(
        __cvta_shared_to_generic(uniform(int(shared_address(in_shared_memory)))));
}

template <int STAGES> class consumer
{
    pipeline<STAGES> &shared;
    const attention_args &args;
    const int index;
    const float factor = uniform(args.log2_scale * __ldg(args.descale_q) * __ldg(args.descale_k));
    uint32_t stage = 0, parity = 0; /* cheaper than dividing a step count by STAGES */

    const panel<CONSUMER_QUERIES> *queries;
    float scores[SCORES], acc[HEAD / 2];
    fragment weights[STAGE_SLABS];
    running_softmax softmax;
    bool has_spilled;

    static __device__ __forceinline__ int own_row()
    {
        return int(threadIdx.x / WARP_SIZE % 4 * 16 + threadIdx.x % WARP_SIZE / 4);
    }

    __device__ __forceinline__ void wait_for_stage()
    {
        shared.ring.full[stage].wait(parity);
    }

    __device__ __forceinline__ void leave_stage()
    {
        __builtin_assume(stage < STAGES);
        release_in_cluster<CLUSTER>(shared.ring, stage);
        parity ^= stage == STAGES - 1;
        stage = stage == STAGES - 1 ? 0 : stage + 1;
    }

    __device__ __forceinline__ void skip(int steps)
    {
#pragma unroll 1
        for (int i = 0; i < steps; i++) {
            wait_for_stage();
            leave_stage();
        }
    }

    __device__ __forceinline__ void start_scores()
    {
#pragma unroll
        for (int j = 0; j < HEAD / SLAB_BYTES; j++)
            wgmma_e4m3(scores, along_rows(queries, j), along_rows(&shared.stages[stage].keys, j),
                       j > 0);
    }

    __device__ __forceinline__ void start_acc()
    {
#pragma unroll
        for (int j = 0; j < STAGE_SLABS; j++)
            wgmma_e4m3(acc, weights[j], whole_slab(shared.stages[stage].values, j));
    }

    /* Computes this step's scores, and adds the previous step's P V to `acc`. */
    __device__ __forceinline__ void multiply()
    {
        wgmma_begin(acc, weights);
        start_scores();
        start_acc();
        wgmma_commit();
        wgmma_wait(scores, acc, weights);
        leave_stage();
    }

    /* Lowers the shifts to fit this step's scores, and rescales what the earlier steps summed. */
    __device__ __forceinline__ void rescale()
    {
        softmax.lower_shifts(scores, factor);
        if (has_spilled)
            shared.spilled.add_to(acc);
#pragma unroll
        for (int i = 0; i < HEAD / 2; i++)
            acc[i] *= softmax.kept[row_of_sum(i)];
        if (has_spilled)
            shared.spilled.spill(acc, 1, true);
    }

    /* Turns the scores into weights. */
    __device__ __forceinline__ void weigh()
    {
#pragma unroll 1
        for (bool again = false;; again = true) {
            if (again)
                rescale();
            const bool overflowed = softmax.weigh(scores, factor, weights);
            if (!__any_sync(ALL_LANES, overflowed && !again))
                break;
        }
        softmax.accept_weights();
    }

    /* The main loop: the steps before `end`, which need no mask and no spill. It has its own copy
     * of weigh(), which is 3% faster here because it does not start with a branch.
     *
     * Each warp overflows on its own, so it must recover without leaving the loop. The four warps
     * have to reach the same wgmma instruction next, not a copy of it in other code. */
    __device__ __forceinline__ void take_plain_steps(int &key, int end)
    {
        wait_for_stage();
#pragma unroll 1
        for (; key < end; key += STAGE_KEYS) {
            multiply();
            const bool overflowed = __any_sync(ALL_LANES, softmax.weigh(scores, factor, weights));
            wait_for_stage();
            if (overflowed) {
                rescale();
                softmax.weigh(scores, factor, weights);
            }
            softmax.accept_weights();
        }
    }

    __device__ __forceinline__ void compute_first_scores()
    {
        wait_for_stage();
        wgmma_begin();
        start_scores();
        wgmma_commit();
        wgmma_wait(scores);
        leave_stage();
    }

    /* The last values share their stage with the next step's keys, so it is not left yet. */
    __device__ __forceinline__ void add_last_product()
    {
        wait_for_stage();
        wgmma_begin(acc, weights);
        start_acc();
        wgmma_commit();
        wgmma_wait(acc);
        if (has_spilled)
            shared.spilled.add_to(acc);
    }

    __device__ __forceinline__ void attend(int first_query, int key, int end_key)
    {
        const attention_mask &mask = args.order.mask;
        const int first_unmasked = first_query + CONSUMER_QUERIES - 1 + mask.lowest;
        const int end_unmasked = min(mask.sk, first_query + mask.highest + 1) - STAGE_KEYS + 1;
        int spill_key = key + FIRST_SPILL_KEYS;

        compute_first_scores();
        for (bool first = true;; first = false) {
            if (key < first_unmasked || key >= end_unmasked)
                hide_masked(scores, mask, first_query + own_row(), key);
            if (first)
                softmax.lower_shifts(scores, factor);
            weigh();
            key += STAGE_KEYS;
            if (key >= first_unmasked)
                take_plain_steps(key, uniform(min(end_unmasked, spill_key)));
            if (key >= end_key)
                break;
            wait_for_stage();
            multiply();
            if (key >= spill_key) {
                shared.spilled.spill(acc, OVERSHOOT, !has_spilled);
                has_spilled = true;
                spill_key += SPILL_KEYS;
            }
        }
        add_last_product();
    }

  public:
    __device__ __forceinline__ consumer(pipeline<STAGES> &shared, const attention_args &args,
                                        int index)
        : shared(shared), args(args), index(index)
    {
    }

    __device__ __forceinline__ void run()
    {
        for (uint32_t round = 0;; round++) {
            shared.query_ring.wait_until_full(round);
            const consumer_tile &tile = shared.tiles[round % QUERY_STAGES][index];
            if (uniform(tile.sequence) == NO_TILE)
                break;
            queries = uniform(&shared.queries[round % QUERY_STAGES][index]);
            softmax = {};
            has_spilled = false;
#pragma unroll
            for (int i = 0; i < HEAD / 2; i++)
                acc[i] = 0;
            skip(uniform(tile.skipped_before));
            const int first_key = uniform(tile.first_key), end_key = uniform(tile.end_key);
            if (first_key < end_key)
                attend(uniform(tile.first_query), first_key, end_key);
            const consumer_tile finished = tile;
            shared.query_ring.release_by_each_lane(round);
            write_outputs(args.outputs, finished, finished.first_query + own_row(), acc, softmax);
            skip(uniform(finished.skipped_after));
        }
        skip(1); /* the stage that holds only the last values */
    }
};

#endif
