/* pipeline.cuh: the main kernel's arguments, and the shared memory between its producer and its
 * consumers. */
#ifndef SDPA_FP8_PIPELINE_CUH
#define SDPA_FP8_PIPELINE_CUH

#include "common/hopper/multicast.cuh"
#include "epilogue.cuh"
#include "spilled_sums.cuh"
#include "tile_queue.cuh"

struct attention_args {
    CUtensorMap q, k, transposed_v;
    const float *descale_q, *descale_k;
    float log2_scale;
    uint32_t *tile_counter;
    tile_order order;
    attention_outputs outputs;
};

/* A stage holds what one step multiplies: its own keys, and the values of the step before it, which
 * may belong to the previous tile. */
template <int STAGES> struct pipeline {
    panel<CONSUMER_QUERIES> queries[QUERY_STAGES][CONSUMERS];
    struct stage {
        panel<STAGE_KEYS> keys;
        slab<HEAD> values[STAGE_SLABS];
    } stages[STAGES];
    spilled_sums spilled;
    consumer_tile tiles[QUERY_STAGES][CONSUMERS];
    stage_ring<QUERY_STAGES> query_ring;
    stage_ring<STAGES> ring;
    /* A tile takes at least one stage, so the ring keeps the CTAs within STAGES tiles. */
    tile_queue<CLUSTER, STAGES + 1> queue;
};

#endif
