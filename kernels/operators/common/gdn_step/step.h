/* step.h: the params, tensors and shape that gdn_decode and gdn_mtp share. */
#ifndef GDN_STEP_H
#define GDN_STEP_H

#include <math.h>

#include "kbench.h"

/* The params and tensors of one step. An operator's own come after these. */
enum { BATCH, H, HV, DK, DV, LAYOUT, L2NORM, SCALE, DTYPE, STATE_STRIDE, INPUTS, STEP_PARAMS };
enum { Q, K, V, A, B, A_LOG, DT_BIAS, STATE, OUT, STEP_TENSORS };
enum { LAYOUT_VK, LAYOUT_KV };
enum { NORMAL, SMALL_GATES, ZERO_Q, ZERO_K, TINY_KEYS, GATES_NEAR_20, GATES_AT_100 };

/* The epsilon of the L2 norm: added to the squared length under the root. */
#define GDN_NORM_GUARD 1e-6
/* Above this, softplus(x) is taken to be x. */
#define GDN_SOFTPLUS_LIMIT 20

typedef struct {
    int32_t batch, h, hv, dk, dv;
    bool keys_first; /* the layout kv */
    bool l2norm;
    double scale;
    int64_t state_stride; /* elements from one sequence's state to the next */
} gdn_shape;

static inline gdn_shape gdn_shape_of(const kb_call *call)
{
    const kb_value *params = call->params;
    gdn_shape shape;
    shape.batch = (int32_t)params[BATCH].integer;
    shape.h = (int32_t)params[H].integer;
    shape.hv = (int32_t)params[HV].integer;
    shape.dk = (int32_t)params[DK].integer;
    shape.dv = (int32_t)params[DV].integer;
    shape.keys_first = params[LAYOUT].integer == LAYOUT_KV;
    shape.l2norm = params[L2NORM].integer != 0;
    shape.scale = params[SCALE].given ? params[SCALE].real : 1 / sqrt((double)shape.dk);
    shape.state_stride = params[STATE_STRIDE].given ? params[STATE_STRIDE].integer
                                                    : (int64_t)shape.hv * shape.dk * shape.dv;
    return shape;
}

/* The shapes that the tuned kernels take. */
enum { GDN_TUNED_MAX_DK = 256, GDN_TUNED_MULTIPLE = 4 };

#endif
