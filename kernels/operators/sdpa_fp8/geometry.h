/* geometry.h: the tile sizes of `tuned`, in plain C so that `needs` builds without CUDA. */
#ifndef SDPA_FP8_GEOMETRY_H
#define SDPA_FP8_GEOMETRY_H

#include "sdpa_fp8.h"

enum {
    HEAD = 128,
    CONSUMERS = 3,
    CONSUMER_QUERIES = 64,
    BLOCK_QUERIES = CONSUMERS * CONSUMER_QUERIES,
    STAGE_KEYS = 96,
    QUERY_STAGES = 2,
    BARRIER_BYTES = 1024,
    TUNED_STAGES = 5,
    DEEP_STAGES = 9,
};

/* A stage holds keys and values. A query has two bytes of spilled sums for each channel. o is
 * stored straight from registers, so out_dtype does not affect the size. */
#define SDPA_SHARED_BYTES(stages)                                                                  \
    (((stages)*2 * STAGE_KEYS + (QUERY_STAGES + 2) * BLOCK_QUERIES) * HEAD + BARRIER_BYTES)

KB_FUNCTION int32_t sdpa_padded_keys(int32_t sk)
{
    return (sk + STAGE_KEYS - 1) / STAGE_KEYS * STAGE_KEYS;
}

/* The workspace holds the transposed v, followed by the counter of tile_queue.cuh. */
static inline int64_t sdpa_transposed_bytes(const sdpa_shape *s)
{
    return (int64_t)s->batch * s->hk * sdpa_padded_keys(s->mask.sk) * HEAD;
}

static inline int64_t sdpa_workspace_bytes(const sdpa_shape *s)
{
    return sdpa_transposed_bytes(s) + (int64_t)sizeof(uint32_t);
}

/* Transposes v into the workspace, and clears amax_o and the tile counter. */
KB_EXTERN kb_status sdpa_fp8_transpose_values(kb_call *call);
KB_EXTERN kb_status sdpa_fp8_tuned(kb_call *call);
KB_EXTERN kb_status sdpa_fp8_nine_stages(kb_call *call);

#endif
