/* rope.h: what the files of this operator share. Rotary position embedding of queries and keys,
 * which pairs element i of a row with element i + d/2. */
#ifndef ROPE_H
#define ROPE_H

#include "kbench.h"

/* In the order of the tables in operator.c. The forward pass has Q to K_OUT, and the backward pass
 * has GQ to DK. */
enum { PASS, BATCH, HQ, HK, POSITIONS, D, DTYPE, TABLES, PARAM_COUNT };
enum { COS, SIN, Q, K, Q_OUT, K_OUT, GQ, GK, DQ, DK, TENSOR_COUNT };
enum { FORWARD, BACKWARD };
enum { ANGLES, UNIFORM };

typedef struct {
    bool backward;
    int64_t batch, hq, hk, t, d;
    int q, k, q_out, k_out; /* which tensors this pass reads and writes */
} rope_shape;

static inline rope_shape rope_shape_of(const kb_call *call)
{
    const kb_value *params = call->params;
    rope_shape shape;
    shape.backward = params[PASS].integer == BACKWARD;
    shape.batch = params[BATCH].integer;
    shape.hq = params[HQ].integer;
    shape.hk = params[HK].integer;
    shape.t = params[POSITIONS].integer;
    shape.d = params[D].integer;
    shape.q = shape.backward ? GQ : Q;
    shape.k = shape.backward ? GK : K;
    shape.q_out = shape.backward ? DQ : Q_OUT;
    shape.k_out = shape.backward ? DK : K_OUT;
    return shape;
}

KB_EXTERN kb_status rope_draw(kb_call *call);
KB_EXTERN kb_status rope_reference(kb_call *call);
KB_EXTERN kb_status rope_simple(kb_call *call);
KB_EXTERN kb_status rope_heads_per_thread(kb_call *call);

#endif
