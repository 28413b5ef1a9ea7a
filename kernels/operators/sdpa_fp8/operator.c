/* sdpa_fp8: params, tensors, tolerances, counts and impls. docs/reference/operators/sdpa_fp8.md has
 * the formulas. */
#include <math.h>

#include "common/declare.h"
#include "common/hopper/needs.h"
#include "geometry.h"
#include "sdpa_fp8.h"

/* The standard deviation of the generated v. O is a weighted mean of the descaled values, so O
 * times this scale still fits e4m3. */
#define VALUE_SCALE 64

static const kb_param params[PARAM_COUNT + 1] = {
    [BATCH] = {"batch", "Sequences", KB_INT, .default_json = "1", .min = 1, .max = 65535},
    [HQ] = {"hq", "Query heads", KB_INT, .default_json = "16", .min = 1, .max = 4096},
    [HK] = {"hk", "Key and value heads; hq if left out", KB_INT, .optional = true, .min = 1,
            .max = 4096},
    [SQ] = {"sq", "Queries in each sequence", KB_INT, .default_json = "1024", .min = 1,
            .max = 0x1p20},
    [SK] = {"sk", "Keys in each sequence; sq if left out", KB_INT, .optional = true, .min = 1,
            .max = 0x1p20},
    [D] = {"d", "Length of a head", KB_INT, .default_json = "128", .min = 1,
           .max = MAX_HEAD_LENGTH},
    [LEFT] = {"left", "Keys that a query sees before its own; -1 for all", KB_INT,
              .default_json = "-1", .min = -1, .max = 0x1p20},
    [RIGHT] = {"right", "Keys that a query sees after its own; -1 for all, 0 for causal", KB_INT,
               .default_json = "-1", .min = -1, .max = 0x1p20},
    [SCALE] = {"scale", "Softmax scale; 1 / sqrt(d) if left out", KB_FLOAT, .optional = true,
               .min = 1e-6, .max = 1},
    [OUT_SCALE] = {"out_scale", "The value of scale_o; if left out, 64 for e4m3 and else 1",
                   KB_FLOAT, .optional = true, .min = 0.25, .max = 4096},
    [OUT_DTYPE] = {"out_dtype", "Type of o", KB_CHOICE, .default_json = "\"bf16\"",
                   .choices = CHOICES("bf16", "fp16", "e4m3")},
    [HAS_LSE] = {"has_lse", "Also write each row's log-sum-exp", KB_BOOL, .default_json = "false"},
    [HAS_AMAX_S] = {"has_amax_s", "Also write the largest probability", KB_BOOL,
                    .default_json = "false"},
};

static const char *const tensor_names[TENSOR_COUNT + 1] = {
    [Q] = "q",
    [K] = "k",
    [V] = "v",
    [DESCALE_Q] = "descale_q",
    [DESCALE_K] = "descale_k",
    [DESCALE_V] = "descale_v",
    [SCALE_O] = "scale_o",
    [O] = "o",
    [AMAX_O] = "amax_o",
    [LSE] = "lse",
    [AMAX_S] = "amax_s",
};

/* For each choice of out_dtype: the largest relative error of rounding to it. */
#define E4M3_ROUNDING 0x1p-4
static const struct {
    kb_dtype dtype;
    double rounding;
} out_types[] = {{KB_BF16, 0x1p-8}, {KB_F16, 0x1p-11}, {KB_E4M3, E4M3_ROUNDING}};

static void declare_scalar(kb_plan *plan, int tensor, double value)
{
    KB_TENSOR(plan, tensor, KB_INPUT, KB_F32, 1)->draw = (kb_draw){KB_CONSTANT, .offset = value};
}

/* The three scales differ, so that a kernel which mixes them up fails. */
static void declare_inputs(kb_plan *plan, const sdpa_shape *s, double out_scale)
{
    KB_TENSOR(plan, Q, KB_INPUT, KB_E4M3, s->batch, s->mask.sq, s->hq, s->d)->draw.scale = 16;
    KB_TENSOR(plan, K, KB_INPUT, KB_E4M3, s->batch, s->mask.sk, s->hk, s->d)->draw.scale = 32;
    KB_TENSOR(plan, V, KB_INPUT, KB_E4M3, s->batch, s->mask.sk, s->hk, s->d)->draw.scale =
        VALUE_SCALE;
    for (int i = 0; i < 3; i++)
        declare_scalar(plan, DESCALE_Q + i, 1 / plan->tensors[Q + i].draw.scale);
    declare_scalar(plan, SCALE_O, out_scale);
}

/* Rounding the probabilities to e4m3 costs o a norm error of about 2.6e-2 at any length, and
 * rounding o to e4m3 costs as much again. Where one key dominates a row, nothing averages out, and
 * an element can be off by a whole e4m3 rounding. */
static void declare_outputs(const kb_call *call, kb_plan *plan, const sdpa_shape *s,
                            double out_scale)
{
    const kb_dtype dtype = out_types[call->params[OUT_DTYPE].integer].dtype;
    const double rounding = out_types[call->params[OUT_DTYPE].integer].rounding;
    const double score_spread = s->scale * sqrt(s->d);
    const double typical =
        sqrt(fmin(1, exp(score_spread * score_spread) / sdpa_widest_row(s->mask)));
    kb_tensor *o = KB_TENSOR(plan, O, KB_OUTPUT, dtype, s->batch, s->mask.sq, s->hq, s->d);
    o->slice_rank = 3;
    o->tolerance = (kb_tolerance){.rtol = 2 * E4M3_ROUNDING + rounding,
                                  .atol = typical * out_scale,
                                  .norm = dtype == KB_E4M3 ? 6e-2 : 5e-2};

    /* Where rows are sampled, the reference takes amax_o from the impl's own o: see math.c. */
    KB_TENSOR(plan, AMAX_O, KB_OUTPUT, KB_F32, 1)->tolerance = (kb_tolerance){
        .rtol = plan->checked_share < 1 ? 1.1 * rounding : 1.5 * E4M3_ROUNDING, .norm = -1};

    /* A kernel may sum the probabilities after rounding them, and a score's error grows with its
     * size. */
    if (call->params[HAS_LSE].integer) {
        kb_tensor *lse = KB_TENSOR(plan, LSE, KB_OUTPUT, KB_F32, s->batch, s->hq, s->mask.sq);
        lse->slice_rank = 3;
        lse->may_be_infinite = true;
        lse->tolerance =
            (kb_tolerance){.atol = E4M3_ROUNDING / 2 * fmax(1, score_spread), .norm = -1};
    }
    if (call->params[HAS_AMAX_S].integer)
        KB_TENSOR(plan, AMAX_S, KB_OUTPUT, KB_F32, 1)->tolerance =
            (kb_tolerance){.rtol = E4M3_ROUNDING, .norm = -1};
}

static kb_status plan_attention(kb_call *call, kb_plan *plan)
{
    const kb_value *given = call->params;
    const sdpa_shape s = sdpa_shape_of(call);
    if (s.hq % s.hk != 0)
        return kb_fail(call, KB_UNSUPPORTED, "hq (%d) must be a multiple of hk (%d)", s.hq, s.hk);
    const kb_dtype dtype = out_types[given[OUT_DTYPE].integer].dtype;
    const double usual_scale = dtype == KB_E4M3 ? VALUE_SCALE : 1;
    const double out_scale = given[OUT_SCALE].given ? given[OUT_SCALE].real : usual_scale;
    plan->checked_share = sdpa_checked_share(&s);
    if (plan->checked_share < 1 && given[HAS_AMAX_S].integer)
        return kb_fail(call, KB_UNSUPPORTED,
                       "amax_s cannot be checked at this size, where only some rows are");
    if (plan->checked_share < 1 && dtype == KB_E4M3 && out_scale > VALUE_SCALE)
        return kb_fail(call, KB_UNSUPPORTED,
                       "at this size amax_o is checked against o, which an out_scale above %d "
                       "could saturate",
                       VALUE_SCALE);
    declare_inputs(plan, &s, out_scale);
    declare_outputs(call, plan, &s, out_scale);

    const double rows = (double)s.batch * s.hq * s.mask.sq;
    const double row_bytes =
        (double)(s.d * (1 + kb_dtype_bytes(dtype)) + 4 * given[HAS_LSE].integer);
    plan->bytes = rows * row_bytes + 2.0 * s.batch * s.mask.sk * s.hk * s.d;
    plan->flops = 4.0 * s.d * s.batch * s.hq * (double)mask_visible_pairs(s.mask);
    plan->arithmetic = KB_TENSOR_CORES_8;
    return KB_OK;
}

static kb_status needs_with_stages(kb_call *call, kb_needs *needs, int64_t stages)
{
    const sdpa_shape s = sdpa_shape_of(call);
    if (s.d != HEAD)
        return kb_fail(call, KB_UNSUPPORTED, "tuned takes d of %d, not %d", HEAD, s.d);
    if (call->params[HAS_AMAX_S].integer)
        return kb_fail(call, KB_UNSUPPORTED,
                       "tuned does not compute row maxima, so it has no amax_s");
    needs->workspace_bytes = sdpa_workspace_bytes(&s);
    needs->shared_memory_bytes = SDPA_SHARED_BYTES(stages);
    return require_hopper(call);
}

static kb_status tuned_needs(kb_call *call, kb_needs *needs)
{
    return needs_with_stages(call, needs, TUNED_STAGES);
}

static kb_status nine_stages_needs(kb_call *call, kb_needs *needs)
{
    return needs_with_stages(call, needs, DEEP_STAGES);
}

static const kb_operator sdpa_fp8 = {
    .size = sizeof(kb_operator),
    .name = "sdpa_fp8",
    .summary = "Attention forward on e4m3 inputs with one scale for each tensor",
    .params = params,
    .tensors = tensor_names,
    .plan = plan_attention,
    .draw = sdpa_fp8_draw,
    .reference = sdpa_fp8_reference,
    .reference_kinds = KB_HOST | KB_CUDA,
};

static const kb_impl simple = {
    .size = sizeof(kb_impl),
    .operator_name = "sdpa_fp8",
    .name = "simple",
    .kinds = KB_HOST | KB_CUDA,
    .deterministic = true,
    .launch = sdpa_fp8_simple,
};

static const kb_impl tuned = {
    .size = sizeof(kb_impl),
    .operator_name = "sdpa_fp8",
    .name = "tuned",
    .kinds = KB_CUDA,
    .deterministic = true,
    .needs = tuned_needs,
    .launch = IF_CUDA(sdpa_fp8_tuned),
};

/* The same kernel with a pipeline as deep as cuDNN's for Rubin. It needs more shared memory than
 * Hopper has, and shows how such a case is skipped. */
static const kb_impl nine_stages = {
    .size = sizeof(kb_impl),
    .operator_name = "sdpa_fp8",
    .name = "nine_stages",
    .kinds = KB_CUDA,
    .deterministic = true,
    .needs = nine_stages_needs,
    .launch = IF_CUDA(sdpa_fp8_nine_stages),
};

static const kb_operator *const operators[] = {&sdpa_fp8, NULL};
static const kb_impl *const impls[] = {&simple, &tuned, &nine_stages, NULL};

KB_PLUGIN(operators, impls);
