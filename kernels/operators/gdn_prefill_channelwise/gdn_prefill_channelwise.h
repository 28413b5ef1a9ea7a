/* gdn_prefill_channelwise.h: what the files of this operator share. The gated delta rule over a
 * prompt, with one decay for each key channel. */
#ifndef GDN_PREFILL_CHANNELWISE_H
#define GDN_PREFILL_CHANNELWISE_H

#include "kbench.h"

/* In the order of the tables in operator.c. */
enum {
    BATCH,
    HEADS,
    TOKENS,
    DK,
    DV,
    DECAY_MIN,
    DECAY_MAX,
    OUTLIER_DECAY,
    INPUTS,
    DTYPE,
    PARAM_COUNT
};
enum { Q, K, V, DECAY, BETA, S0, OUT, S1, TENSOR_COUNT };
enum { INPUTS_NORMAL, INPUTS_UPSTREAM };
enum { DTYPE_FP32, DTYPE_BF16 };

enum { CHUNK = 32, MAX_KEY_LENGTH = 256 };

/* A sequence is one head of one prompt. */
typedef struct {
    int32_t sequences, t, chunks, dk, dv;
} prefill_shape;

static inline prefill_shape prefill_shape_of(const kb_call *call)
{
    const kb_value *params = call->params;
    prefill_shape shape;
    shape.sequences = (int32_t)(params[BATCH].integer * params[HEADS].integer);
    shape.t = (int32_t)params[TOKENS].integer;
    shape.chunks = (shape.t + CHUNK - 1) / CHUNK;
    shape.dk = (int32_t)params[DK].integer;
    shape.dv = (int32_t)params[DV].integer;
    return shape;
}

static inline bool prefill_is_bf16(const kb_call *call)
{
    return call->params[DTYPE].integer == DTYPE_BF16;
}

KB_EXTERN kb_status gdn_prefill_channelwise_draw(kb_call *call);
KB_EXTERN kb_status gdn_prefill_channelwise_reference(kb_call *call);
KB_EXTERN kb_status gdn_prefill_channelwise_simple(kb_call *call);
KB_EXTERN kb_status gdn_prefill_channelwise_unguarded(kb_call *call);

/* The kernel for any shape. A CTA takes TOKEN_STRIP value indices of one sequence. */
enum { TOKEN_STRIP = 32 };
KB_EXTERN kb_status gdn_prefill_token_by_token(kb_call *call);

/* The chunked form runs solve and then sweep. It needs dk = CHUNKED_KEY, and dv a multiple of
 * CHUNKED_STRIP. solve writes so many bytes for each chunk to the workspace. */
enum { CHUNKED_KEY = 128, CHUNKED_STRIP = 64 };
enum { FP32_CHUNK_BYTES = 8192, BF16_CHUNK_BYTES = 33664 };
KB_EXTERN kb_status gdn_prefill_solve_fp32(kb_call *call);
KB_EXTERN kb_status gdn_prefill_sweep_fp32(kb_call *call);
KB_EXTERN kb_status gdn_prefill_solve_bf16(kb_call *call);
KB_EXTERN kb_status gdn_prefill_sweep_bf16(kb_call *call);

#endif
