/* gdn_fwd_h: params, tensors, tolerances, counts and impls. docs/reference/operators/gdn_fwd_h.md
 * has the formulas. */
#include <math.h>

#include "common/declare.h"
#include "common/hopper/needs.h"
#include "gdn_fwd_h.h"

static const kb_param params[PARAM_COUNT + 1] = {
    [BATCH] = {"batch", "Sequences", KB_INT, .default_json = "1", .min = 1, .max = 65535},
    [HEADS] = {"heads", "Heads", KB_INT, .default_json = "6", .min = 1, .max = 4096},
    [TOKENS] = {"t", "Tokens in each sequence", KB_INT, .default_json = "1024", .min = 1,
                .max = 0x1p24},
    [CHUNK] = {"chunk", "Tokens in a chunk", KB_INT, .default_json = "64", .min = 1,
               .max = MAX_VECTOR_LENGTH},
    [DK] = {"dk", "Head dimension of k", KB_INT, .default_json = "256", .min = 1,
            .max = MAX_VECTOR_LENGTH},
    [DV] = {"dv", "Head dimension of v", KB_INT, .default_json = "512", .min = 1, .max = 4096},
    [INPUTS] = {"inputs", "How the inputs are generated", KB_CHOICE, .default_json = "\"normal\"",
                .choices = CHOICES("normal", "upstream")},
};

static const char *const tensor_names[TENSOR_COUNT + 1] = {
    [K] = "k", [W] = "w", [U] = "u", [G] = "g", [H] = "h",
};

/* A kernel rounds the state and the corrections to bf16 as operands. Together with rounding h, that
 * costs a norm error of about 2.4e-3. The state's elements are of order sqrt(chunk / dk). With
 * `upstream` inputs they have a heavy tail, so no elementwise bound is sound, and errors compound
 * from chunk to chunk. */
static kb_tolerance tolerance_for(const fwd_h_shape *s, int64_t inputs)
{
    if (inputs == INPUTS_UPSTREAM)
        return (kb_tolerance){.rtol = -1, .norm = 2e-2};
    return rounded_once(KB_BF16, 6 * 0x1p-8 * sqrt((double)s->chunk / s->dk));
}

static kb_status plan_states(kb_call *call, kb_plan *plan)
{
    const fwd_h_shape s = fwd_h_shape_of(call);
    const int64_t inputs = call->params[INPUTS].integer;
    KB_TENSOR(plan, K, KB_INPUT, KB_BF16, s.batch, s.t, s.heads, s.dk);
    KB_TENSOR(plan, W, KB_INPUT, KB_BF16, s.batch, s.t, s.heads, s.dk);
    KB_TENSOR(plan, U, KB_INPUT, KB_BF16, s.batch, s.t, s.heads, s.dv);
    const double largest_step = inputs == INPUTS_UPSTREAM ? 0.5 * log(s.dk) : 1.28 / s.chunk;
    KB_TENSOR(plan, G, KB_INPUT, KB_F32, s.batch, s.t, s.heads)->draw =
        (kb_draw){KB_UNIFORM, .scale = -largest_step};
    kb_tensor *h = KB_TENSOR(plan, H, KB_OUTPUT, KB_BF16, s.batch, s.chunks, s.heads, s.dk, s.dv);
    h->slice_rank = 1;
    h->tolerance = tolerance_for(&s, inputs);

    /* The last chunk affects no output. */
    const double sequences = (double)s.batch * s.heads, tokens = (s.chunks - 1.0) * s.chunk;
    plan->bytes = sequences * (tokens * (4 * s.dk + 2 * s.dv + 4) + 2.0 * s.chunks * s.dk * s.dv);
    plan->flops = 4 * sequences * tokens * s.dk * s.dv;
    plan->arithmetic = KB_TENSOR_CORES_16;
    /* Limits the reference to about 0.1 s on a GPU. */
    plan->checked_share = fmin(1, 3e10 / fmax(1, plan->flops));
    return KB_OK;
}

static kb_status tuned_needs(kb_call *call, kb_needs *needs)
{
    (void)needs;
    const fwd_h_shape s = fwd_h_shape_of(call);
    if (s.dk != 64 && s.dk != 128 && s.dk != 256)
        return kb_fail(call, KB_UNSUPPORTED, "tuned takes dk of 64, 128 or 256, not %d", s.dk);
    if (s.chunk % FWD_H_TILE != 0 || s.dv % FWD_H_TILE != 0)
        return kb_fail(call, KB_UNSUPPORTED,
                       "tuned takes chunk and dv in multiples of %d, not %d and %d", FWD_H_TILE,
                       s.chunk, s.dv);
    if ((double)s.batch * fmax(s.t, (double)s.chunks * s.heads * s.dk) > INT32_MAX)
        return kb_fail(call, KB_UNSUPPORTED, "tuned takes tensors of fewer than 2^31 rows");
    return require_hopper(call);
}

static const kb_operator gdn_fwd_h = {
    .size = sizeof(kb_operator),
    .name = "gdn_fwd_h",
    .summary = "The state at the start of each chunk of a gated delta rule prefill",
    .params = params,
    .tensors = tensor_names,
    .plan = plan_states,
    .draw = gdn_fwd_h_draw,
    .reference = gdn_fwd_h_reference,
    .reference_kinds = KB_HOST | KB_CUDA,
};

static const kb_impl simple = {
    .size = sizeof(kb_impl),
    .operator_name = "gdn_fwd_h",
    .name = "simple",
    .kinds = KB_HOST | KB_CUDA,
    .deterministic = true,
    .launch = gdn_fwd_h_simple,
};

static const kb_impl tuned = {
    .size = sizeof(kb_impl),
    .operator_name = "gdn_fwd_h",
    .name = "tuned",
    .kinds = KB_CUDA,
    .deterministic = true,
    .needs = tuned_needs,
    .launch = IF_CUDA(gdn_fwd_h_warpgroup_per_strip),
};

static const kb_operator *const operators[] = {&gdn_fwd_h, NULL};
static const kb_impl *const impls[] = {&simple, &tuned, NULL};

KB_PLUGIN(operators, impls);
