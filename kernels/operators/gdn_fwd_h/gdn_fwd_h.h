/* gdn_fwd_h.h: what the files of this operator share. The state at the start of each chunk of a
 * gated delta rule prefill. */
#ifndef GDN_FWD_H_H
#define GDN_FWD_H_H

#include "kbench.h"

/* In the order of the tables in operator.c. */
enum { BATCH, HEADS, TOKENS, CHUNK, DK, DV, INPUTS, PARAM_COUNT };
enum { K, W, U, G, H, TENSOR_COUNT };
enum { INPUTS_NORMAL, INPUTS_UPSTREAM };

/* The limit on dk and chunk: math.c and draw.c hold that many values in per-thread arrays. */
enum { MAX_VECTOR_LENGTH = 256 };

typedef struct {
    int32_t batch, heads, t, chunk, chunks, dk, dv;
} fwd_h_shape;

static inline fwd_h_shape fwd_h_shape_of(const kb_call *call)
{
    const kb_value *params = call->params;
    fwd_h_shape shape;
    shape.batch = (int32_t)params[BATCH].integer;
    shape.heads = (int32_t)params[HEADS].integer;
    shape.t = (int32_t)params[TOKENS].integer;
    shape.chunk = (int32_t)params[CHUNK].integer;
    shape.chunks = (shape.t + shape.chunk - 1) / shape.chunk;
    shape.dk = (int32_t)params[DK].integer;
    shape.dv = (int32_t)params[DV].integer;
    return shape;
}

KB_EXTERN kb_status gdn_fwd_h_draw(kb_call *call);
KB_EXTERN kb_status gdn_fwd_h_reference(kb_call *call);
KB_EXTERN kb_status gdn_fwd_h_simple(kb_call *call);

/* `tuned` needs chunk and dv to be multiples of this, and dk to be 1, 2 or 4 times this. */
enum { FWD_H_TILE = 64 };
KB_EXTERN kb_status gdn_fwd_h_warpgroup_per_strip(kb_call *call);

#endif
