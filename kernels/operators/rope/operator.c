/* rope: params, tensors, tolerances, counts and impls. docs/reference/operators/rope.md has the
 * formulas. */
#include <inttypes.h>

#include "common/declare.h"
#include "rope.h"

/* The limits keep batch and the head counts within the maximum grid dimensions. */
static const kb_param params[PARAM_COUNT + 1] = {
    [PASS] = {"pass", "Forward, or the gradients of q and k", KB_CHOICE, .default_json = "\"fwd\"",
              .choices = CHOICES("fwd", "bwd")},
    [BATCH] = {"batch", "Sequences", KB_INT, .default_json = "1", .min = 1, .max = 65535},
    [HQ] = {"hq", "Query heads", KB_INT, .default_json = "32", .min = 1, .max = 4096},
    [HK] = {"hk", "Key heads", KB_INT, .default_json = "8", .min = 1, .max = 4096},
    [POSITIONS] = {"t", "Positions in a sequence", KB_INT, .default_json = "2048", .min = 1,
                   .max = 0x1p22},
    [D] = {"d", "Head dimension, an even number", KB_INT, .default_json = "256", .min = 2,
           .max = 4096},
    [DTYPE] = {"dtype", "Type of every tensor", KB_CHOICE, .default_json = "\"bf16\"",
               .choices = CHOICES("bf16", "fp16", "fp32")},
    [TABLES] = {"tables", "How cos and sin are generated", KB_CHOICE, .default_json = "\"angles\"",
                .choices = CHOICES("angles", "uniform")},
};

static const char *const tensor_names[TENSOR_COUNT + 1] = {
    [COS] = "cos",     [SIN] = "sin", [Q] = "q",   [K] = "k",   [Q_OUT] = "q_out",
    [K_OUT] = "k_out", [GQ] = "gq",   [GK] = "gk", [DQ] = "dq", [DK] = "dk",
};

/* The two terms of a result can cancel. Each is below 8 in magnitude, so its fp32 rounding error is
 * at most 2^-22. That also covers the spacing of fp16 subnormals. */
static kb_tolerance tolerance_of(kb_dtype dtype)
{
    const double both_terms = 0x1p-21;
    if (dtype == KB_F32)
        return (kb_tolerance){.rtol = 0x1p-23, .atol = both_terms, .norm = 0x1p-22};
    return rounded_once(dtype, both_terms);
}

static void declare_pair(kb_plan *plan, const rope_shape *s, kb_dtype dtype, int in, int out,
                         int64_t heads)
{
    KB_TENSOR(plan, in, KB_INPUT, dtype, s->batch, heads, s->t, s->d);
    kb_tensor *result = KB_TENSOR(plan, out, KB_OUTPUT, dtype, s->batch, heads, s->t, s->d);
    result->slice_rank = 3;
    result->tolerance = tolerance_of(dtype);
}

static kb_status plan_rotation(kb_call *call, kb_plan *plan)
{
    static const kb_dtype dtypes[] = {KB_BF16, KB_F16, KB_F32};
    const kb_dtype dtype = dtypes[call->params[DTYPE].integer];
    const rope_shape s = rope_shape_of(call);
    if (s.d % 2 != 0)
        return kb_fail(call, KB_UNSUPPORTED, "d (%" PRId64 ") must be even", s.d);

    const kb_draw within_one = {KB_UNIFORM, .scale = 2, .offset = -1};
    KB_TENSOR(plan, COS, KB_INPUT, dtype, s.batch, s.t, s.d)->draw = within_one;
    KB_TENSOR(plan, SIN, KB_INPUT, dtype, s.batch, s.t, s.d)->draw = within_one;
    declare_pair(plan, &s, dtype, s.q, s.q_out, s.hq);
    declare_pair(plan, &s, dtype, s.k, s.k_out, s.hk);

    const double table_elements = (double)(s.batch * s.t * s.d), heads = (double)(s.hq + s.hk);
    plan->bytes = 2 * (double)kb_dtype_bytes(dtype) * table_elements * (heads + 1);
    plan->flops = 3 * table_elements * heads;
    plan->arithmetic = KB_FP32_CORES;
    return KB_OK;
}

static kb_status tuned_needs(kb_call *call, kb_needs *needs)
{
    (void)needs;
    const rope_shape s = rope_shape_of(call);
    if (s.t * s.d > INT32_MAX)
        return kb_fail(call, KB_UNSUPPORTED, "tuned takes t * d below 2^31, not %" PRId64,
                       s.t * s.d);
    return KB_OK;
}

static const kb_operator rope = {
    .size = sizeof(kb_operator),
    .name = "rope",
    .summary = "Rotary position embedding of queries and keys, forward or backward",
    .params = params,
    .tensors = tensor_names,
    .plan = plan_rotation,
    .draw = rope_draw,
    .reference = rope_reference,
    .reference_kinds = KB_HOST | KB_CUDA,
};

static const kb_impl simple = {
    .size = sizeof(kb_impl),
    .operator_name = "rope",
    .name = "simple",
    .kinds = KB_HOST | KB_CUDA,
    .deterministic = true,
    .launch = rope_simple,
};

static const kb_impl tuned = {
    .size = sizeof(kb_impl),
    .operator_name = "rope",
    .name = "tuned",
    .kinds = KB_CUDA,
    .deterministic = true,
    .needs = tuned_needs,
    .launch = IF_CUDA(rope_heads_per_thread),
};

static const kb_operator *const operators[] = {&rope, NULL};
static const kb_impl *const impls[] = {&simple, &tuned, NULL};

KB_PLUGIN(operators, impls);
