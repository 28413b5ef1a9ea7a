/* declare.h: the params, tensors, tolerances, counts and impls of a norm, for its operator.c.
 * Define NORM_NAME, NORM_SUMMARY, NORM_DEFAULT_M and NORM_DEFAULT_EPS before including it. */
#ifndef KB_COMMON_NORM_DECLARE_H
#define KB_COMMON_NORM_DECLARE_H

#include <math.h>

#include "common/declare.h"
#include "norm.h"

static const kb_param params[PARAM_COUNT + 1] = {
    [PASS] = {"pass", "The output (fwd) or the gradients (bwd)", KB_CHOICE,
              .default_json = "\"fwd\"", .choices = CHOICES("fwd", "bwd")},
    [M] = {"m", "Rows", KB_INT, .default_json = NORM_DEFAULT_M, .min = 1, .max = 0x1p24},
    [N] = {"n", "Length of a row", KB_INT, .default_json = "4096", .min = 1, .max = 0x1p20},
    [EPS] = {"eps", "Added to the variance or mean square", KB_FLOAT,
             .default_json = NORM_DEFAULT_EPS, .min = 1e-12, .max = 1},
    [DTYPE] = {"dtype", "Type of all tensors but the rows' statistics", KB_CHOICE,
               .default_json = "\"fp32\"", .choices = CHOICES("fp32", "bf16", "fp16")},
    [INPUTS] = {"inputs", "How x is generated", KB_CHOICE, .default_json = "\"normal\"",
                .choices =
                    CHOICES("normal", "zero_rows", "constant_rows", "near_300", "near_1000")},
};

static const char *const tensor_names[TENSOR_COUNT + 1] = {
    [X] = "x",       [W] = "w",   [RSTD] = "rstd", [Y] = "y", [DY] = "dy", [DX] = "dx", [DW] = "dw",
#if NORM_CENTRED
    [BIAS] = "bias", [MU] = "mu", [DB] = "db",
#endif
};

static const double DY_SCALE = 0.1;
/* fp32 arithmetic has errors of about 1e-7, and an intermediate kept in 16 bits 2e-4 or more. */
static const double FP32_SLACK = 1e-5;
/* The relative error of a mean in fp32: a few roundings. */
static const double MEAN_SLACK = 0x1p-21;
/* In a row shorter than this, the elements can by chance be nearly equal, or cancel. */
enum { SHORT_ROW = 32 };

static void declare_tensors(kb_plan *plan, const norm_shape *s)
{
    const kb_role statistics = s->backward ? KB_INPUT : KB_OUTPUT;
    KB_TENSOR(plan, X, KB_INPUT, s->dtype, s->m, s->n);
    KB_TENSOR(plan, W, KB_INPUT, s->dtype, s->n);
    KB_TENSOR(plan, RSTD, statistics, KB_F32, s->m)->slice_rank = 1;
    KB_TENSOR(plan, s->backward ? DX : Y, KB_OUTPUT, s->dtype, s->m, s->n)->slice_rank = 1;
    if (s->backward) {
        KB_TENSOR(plan, DY, KB_INPUT, s->dtype, s->m, s->n)->draw.scale = DY_SCALE;
        KB_TENSOR(plan, DW, KB_OUTPUT, s->dtype, s->n)->slice_rank = 1;
    }
    if (!NORM_CENTRED)
        return;
    KB_TENSOR(plan, MU, statistics, KB_F32, s->m)->slice_rank = 1;
    plan->tensors[W].draw.distribution = KB_UNIFORM;
    if (s->backward)
        KB_TENSOR(plan, DB, KB_OUTPUT, s->dtype, s->n)->slice_rank = 1;
    else
        KB_TENSOR(plan, BIAS, KB_INPUT, s->dtype, s->n)->draw.distribution = KB_UNIFORM;
}

static kb_draw draw_of_x(int64_t inputs)
{
    if (inputs == NEAR_300 || inputs == NEAR_1000)
        return (kb_draw){KB_NORMAL, .scale = 1, .offset = inputs == NEAR_300 ? 300 : 1000};
    return NORM_CENTRED ? (kb_draw){KB_NORMAL, .scale = 0.5, .offset = -2.3}
                        : (kb_draw){KB_NORMAL, .scale = 1};
}

/* A likely upper bound on rstd over the generated rows. rstd multiplies every earlier error. */
static double largest_rstd(const norm_shape *s, kb_draw x, int64_t inputs)
{
    const bool may_be_flat =
        s->n < SHORT_ROW || inputs == ZERO_ROWS || (NORM_CENTRED && inputs == CONSTANT_ROWS);
    const bool is_far_from_zero = !NORM_CENTRED && x.offset != 0;
    const double spread = is_far_from_zero ? x.offset / 2 : may_be_flat ? 0 : x.scale / 2;
    return 1 / sqrt(spread * spread + s->eps);
}

/* The tolerance of an output in `dtype`, where fp32 arithmetic may leave a relative error of
 * `slack`. `terms` is the size of the terms that can cancel in an element. */
static kb_tolerance tolerance_of(kb_dtype dtype, double slack, double terms)
{
    if (dtype == KB_F32)
        return (kb_tolerance){.rtol = slack, .atol = slack * terms, .norm = slack};
    /* fp16 subnormals are 2^-24 apart, however small the output is. */
    kb_tolerance rounded = rounded_once(dtype, slack * terms + (dtype == KB_F16 ? 0x1p-24 : 0));
    rounded.norm += slack;
    return rounded;
}

/* Rounding the mean to fp32 shifts every z of its row, and the shift grows with |mean|. */
static void set_forward_tolerances(kb_tensor *tensors, const norm_shape *s, double rstd)
{
    const kb_draw x = tensors[X].draw;
    const double mean_error = NORM_CENTRED ? MEAN_SLACK * fabs(x.offset) : 0;
    const double shift = mean_error * rstd;
    tensors[Y].tolerance = tolerance_of(s->dtype, FP32_SLACK + shift, NORM_CENTRED);
    tensors[RSTD].tolerance = tolerance_of(KB_F32, FP32_SLACK + shift * shift, 0);
    if (NORM_CENTRED)
        tensors[MU].tolerance =
            (kb_tolerance){.atol = FP32_SLACK * x.scale + mean_error, .norm = -1};
}

static void set_backward_tolerances(kb_tensor *tensors, const norm_shape *s, double rstd)
{
    tensors[DX].tolerance = tolerance_of(s->dtype, FP32_SLACK, DY_SCALE * rstd);
    tensors[DW].tolerance = tolerance_of(s->dtype, FP32_SLACK, DY_SCALE * sqrt(s->m));
    if (s->n < SHORT_ROW)
        tensors[DX].tolerance.norm = tensors[DW].tolerance.norm = -1;
    if (NORM_CENTRED)
        tensors[DB].tolerance = tensors[DW].tolerance;
}

static kb_status plan_norm(kb_call *call, kb_plan *plan)
{
    const norm_shape s = norm_shape_of(call);
    const int64_t inputs = call->params[INPUTS].integer;
    declare_tensors(plan, &s);
    plan->tensors[X].draw = draw_of_x(inputs);
    const double rstd = largest_rstd(&s, plan->tensors[X].draw, inputs);
    if (s.backward)
        set_backward_tolerances(plan->tensors, &s, rstd);
    else
        set_forward_tolerances(plan->tensors, &s, rstd);

    for (int i = 0; tensor_names[i]; i++) {
        const kb_tensor *tensor = &plan->tensors[i];
        if (tensor->role != KB_ABSENT)
            plan->bytes += (double)(kb_element_count(tensor) * kb_dtype_bytes(tensor->dtype));
    }
    const int forward_flops = NORM_CENTRED ? 7 : 4, backward_flops = NORM_CENTRED ? 13 : 9;
    plan->flops = (double)s.m * s.n * (s.backward ? backward_flops : forward_flops);
    plan->arithmetic = KB_FP32_CORES;
    return KB_OK;
}

static const kb_operator norm = {
    .size = sizeof(kb_operator),
    .name = NORM_NAME,
    .summary = NORM_SUMMARY,
    .params = params,
    .tensors = tensor_names,
    .plan = plan_norm,
    .draw = norm_draw,
    .reference = norm_reference,
    .reference_kinds = KB_HOST | KB_CUDA,
};

static const kb_impl simple = {
    .size = sizeof(kb_impl),
    .operator_name = NORM_NAME,
    .name = "simple",
    .kinds = KB_HOST | KB_CUDA,
    .deterministic = true,
    .launch = norm_simple,
};

static const kb_impl tuned = {
    .size = sizeof(kb_impl),
    .operator_name = NORM_NAME,
    .name = "tuned",
    .kinds = KB_CUDA,
    .deterministic = true,
    .needs = IF_CUDA(norm_tuned_needs),
    .launch = IF_CUDA(norm_tuned_launch),
};

static const kb_operator *const operators[] = {&norm, NULL};
static const kb_impl *const impls[] = {&simple, &tuned, NULL};

#endif
