/* sdpa_fp8.h: what the files of this operator share. Attention forward on e4m3 inputs. */
#ifndef SDPA_FP8_H
#define SDPA_FP8_H

#include "common/attention/mask.h"
#include "kbench.h"

/* In the order of the tables in operator.c. */
enum {
    BATCH,
    HQ,
    HK,
    SQ,
    SK,
    D,
    LEFT,
    RIGHT,
    SCALE,
    OUT_SCALE,
    OUT_DTYPE,
    HAS_LSE,
    HAS_AMAX_S,
    PARAM_COUNT
};
enum { Q, K, V, DESCALE_Q, DESCALE_K, DESCALE_V, SCALE_O, O, AMAX_O, LSE, AMAX_S, TENSOR_COUNT };

enum { MAX_HEAD_LENGTH = 128, MAX_E4M3 = 448 };

typedef struct {
    int32_t batch, hq, hk, d;
    attention_mask mask;
    double scale;
} sdpa_shape;

static inline sdpa_shape sdpa_shape_of(const kb_call *call)
{
    const kb_value *params = call->params;
    sdpa_shape shape;
    shape.batch = (int32_t)params[BATCH].integer;
    shape.hq = (int32_t)params[HQ].integer;
    shape.hk = (int32_t)params[params[HK].given ? HK : HQ].integer;
    shape.d = (int32_t)params[D].integer;
    shape.mask = mask_of(params[SQ].integer, params[params[SK].given ? SK : SQ].integer,
                         params[LEFT].integer, params[RIGHT].integer);
    shape.scale = params[SCALE].given ? params[SCALE].real : 1 / sqrt((double)shape.d);
    return shape;
}

/* An upper bound on the number of keys that one query sees. */
KB_FUNCTION int32_t sdpa_widest_row(attention_mask mask)
{
    const int32_t window = mask.highest - mask.lowest + 1;
    return window < mask.sk ? window : mask.sk;
}

/* The fraction of the rows that the reference can compute in about 0.1 s on a GPU. A row costs at
 * least as much as 256 keys, however few it sees. */
static inline double sdpa_checked_share(const sdpa_shape *s)
{
    const double rows = (double)s->batch * s->hq * s->mask.sq;
    return fmin(1, 0x1p26 / (rows * fmax(256, sdpa_widest_row(s->mask))));
}

KB_EXTERN kb_status sdpa_fp8_draw(kb_call *call);
KB_EXTERN kb_status sdpa_fp8_reference(kb_call *call);
KB_EXTERN kb_status sdpa_fp8_simple(kb_call *call);

#endif
