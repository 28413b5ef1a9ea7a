/* norm.h: what the files of rms_norm and layer_norm share. The two differ only in whether a row is
 * centred and a bias added, so both compile this folder's code, with NORM_CENTRED 0 or 1. */
#ifndef KB_COMMON_NORM_H
#define KB_COMMON_NORM_H

#include "kbench.h"

/* In the order of the tables in declare.h. rms_norm has no tensors from BIAS on. */
enum { PASS, M, N, EPS, DTYPE, INPUTS, PARAM_COUNT };
enum { X, W, RSTD, Y, DY, DX, DW, BIAS, MU, DB, TENSOR_COUNT };
enum { FORWARD, BACKWARD };
enum { NORMAL, ZERO_ROWS, CONSTANT_ROWS, NEAR_300, NEAR_1000 };

/* The value of every third row when `inputs` is `constant_rows`. */
#define NORM_CONSTANT (-2.25)

typedef struct {
    bool backward;
    int32_t m, n;
    double eps;
    kb_dtype dtype;
} norm_shape;

static inline norm_shape norm_shape_of(const kb_call *call)
{
    const kb_dtype dtypes[] = {KB_F32, KB_BF16, KB_F16};
    const kb_value *params = call->params;
    norm_shape shape;
    shape.backward = params[PASS].integer == BACKWARD;
    shape.m = (int32_t)params[M].integer;
    shape.n = (int32_t)params[N].integer;
    shape.eps = params[EPS].real;
    shape.dtype = dtypes[params[DTYPE].integer];
    return shape;
}

/* Each of the two plug-ins compiles its own copy of these. */
KB_EXTERN kb_status norm_draw(kb_call *call);
KB_EXTERN kb_status norm_reference(kb_call *call);
KB_EXTERN kb_status norm_simple(kb_call *call);
KB_EXTERN kb_status norm_tuned_needs(kb_call *call, kb_needs *needs);
KB_EXTERN kb_status norm_tuned_launch(kb_call *call);

#endif
