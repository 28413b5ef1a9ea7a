/* rule.h: a token's L2 norms and gates, for the math.c of gdn_decode and gdn_mtp. */
#ifndef GDN_STEP_RULE_H
#define GDN_STEP_RULE_H

#include "common/gdn_step/step.h"
#include "kbench_math.h"

typedef struct {
    gdn_shape shape;
    kb_view q, k, v, a, b, a_log, dt_bias;
} gdn_inputs;

static inline gdn_inputs gdn_inputs_of(const kb_call *call)
{
    const gdn_inputs in = {.shape = gdn_shape_of(call),
                           .q = kb_reader(call, Q),
                           .k = kb_reader(call, K),
                           .v = kb_reader(call, V),
                           .a = kb_reader(call, A),
                           .b = kb_reader(call, B),
                           .a_log = kb_reader(call, A_LOG),
                           .dt_bias = kb_reader(call, DT_BIAS)};
    return in;
}

/* One token's factors for one value head. */
typedef struct {
    int64_t key;        /* the offset of its q and k */
    kb_real to_q, to_k; /* the factors that normalise q and k */
    kb_real alpha, beta;
} gdn_token;

KB_FUNCTION kb_real gdn_normaliser(const gdn_shape *shape, const kb_view *vector, int64_t first)
{
    if (!shape->l2norm)
        return 1;
    kb_real squares = 0;
    for (int64_t c = 0; c < shape->dk; c++) {
        const kb_real x = kb_load(vector, first + c);
        squares += x * x;
    }
    return 1 / kb_sqrt(squares + (kb_real)GDN_NORM_GUARD);
}

/* `head` is the flat index of (token, value head), as in the tensors a and b. */
KB_FUNCTION gdn_token gdn_token_at(const gdn_inputs *in, int64_t head)
{
    const gdn_shape *shape = &in->shape;
    const int64_t j = head % shape->hv, key = head / (shape->hv / shape->h) * shape->dk;
    const kb_real x = kb_load(&in->a, head) + kb_load(&in->dt_bias, j);
    const kb_real softplus = x > GDN_SOFTPLUS_LIMIT ? x : kb_log1p(kb_exp(x));
    const gdn_token token = {.key = key,
                             .to_q = gdn_normaliser(shape, &in->q, key),
                             .to_k = gdn_normaliser(shape, &in->k, key),
                             .alpha = kb_exp(-kb_exp(kb_load(&in->a_log, j)) * softplus),
                             .beta = 1 / (1 + kb_exp(-kb_load(&in->b, head)))};
    return token;
}

#endif
