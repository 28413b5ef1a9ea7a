/* attention_bwd.h: what the files of this operator share. The gradients of softmax attention. */
#ifndef ATTENTION_BWD_H
#define ATTENTION_BWD_H

#include "common/attention/mask.h"
#include "kbench.h"

/* In the order of the tables in operator.c. */
enum { BATCH, HQ, HK, SQ, SK, D, DV, LEFT, RIGHT, SCALE, DETERMINISTIC, DTYPE, PARAM_COUNT };
enum { Q, K, V, O, DOUT, LSE, GRAD_Q, GRAD_K, GRAD_V, TENSOR_COUNT };

/* math.c and draw.c hold a whole output row in a per-thread array. */
enum { MAX_ROW_LENGTH = 256 };

typedef struct {
    int32_t batch, hq, hk, group, sq, sk, d, dv; /* `group` query heads share a key head */
    attention_mask mask;
    double scale;
} bwd_shape;

static inline bwd_shape bwd_shape_of(const kb_call *call)
{
    const kb_value *params = call->params;
    bwd_shape s;
    s.batch = (int32_t)params[BATCH].integer;
    s.hq = (int32_t)params[HQ].integer;
    s.hk = (int32_t)params[HK].integer;
    s.group = s.hq / s.hk;
    s.sq = (int32_t)params[SQ].integer;
    s.sk = (int32_t)params[SK].integer;
    s.d = (int32_t)params[D].integer;
    s.dv = params[DV].given ? (int32_t)params[DV].integer : s.d;
    s.mask = mask_of(s.sq, s.sk, params[LEFT].integer, params[RIGHT].integer);
    s.scale = params[SCALE].given ? params[SCALE].real : 1 / sqrt(s.d);
    return s;
}

/* A row is one head of one token. Rows are numbered in the order of [batch, tokens, heads]. */
typedef struct {
    int32_t batch, token, head;
} row_place;

KB_FUNCTION row_place place_of_row(int64_t row, int32_t tokens, int32_t heads)
{
    const row_place at = {(int32_t)(row / heads / tokens), (int32_t)(row / heads % tokens),
                          (int32_t)(row % heads)};
    return at;
}

KB_FUNCTION int64_t query_row(const bwd_shape *s, int64_t batch, int32_t query, int32_t head)
{
    return (batch * s->sq + query) * s->hq + head;
}

KB_FUNCTION int64_t key_row(const bwd_shape *s, int64_t batch, int32_t key, int32_t key_head)
{
    return (batch * s->sk + key) * s->hk + key_head;
}

KB_FUNCTION int64_t lse_index(const bwd_shape *s, int64_t batch, int32_t query, int32_t head)
{
    return (batch * s->hq + head) * s->sq + query;
}

KB_EXTERN kb_status attention_bwd_reference(kb_call *call);
KB_EXTERN kb_status attention_bwd_simple(kb_call *call);
KB_EXTERN kb_status attention_bwd_plain_forward(kb_call *call);

/* These need CUDA. The quick forward pass returns KB_UNSUPPORTED for head sizes that it lacks. */
KB_EXTERN kb_status attention_bwd_quick_forward(kb_call *call);
KB_EXTERN kb_status attention_bwd_check_forward(kb_call *call);
KB_EXTERN kb_status attention_bwd_quick_reference(kb_call *call);
KB_EXTERN kb_status attention_bwd_keys_in_registers(kb_call *call, bool ordered);

#endif
