/* gdn_prefill_channelwise: params, tensors, tolerances, counts and impls.
 * docs/reference/operators/gdn_prefill_channelwise.md has the formulas. */
#include <math.h>

#include "common/declare.h"
#include "gdn_prefill_channelwise.h"

#define OPERATOR_NAME "gdn_prefill_channelwise"

static const kb_param params[PARAM_COUNT + 1] = {
    [BATCH] = {"batch", "Prompts", KB_INT, .default_json = "1", .min = 1, .max = 65535},
    [HEADS] = {"heads", "Heads", KB_INT, .default_json = "32", .min = 1, .max = 4096},
    [TOKENS] = {"t", "Tokens in each prompt", KB_INT, .default_json = "512", .min = 1,
                .max = 0x1p20},
    [DK] = {"dk", "Head dimension of k", KB_INT, .default_json = "128", .min = 1,
            .max = MAX_KEY_LENGTH},
    [DV] = {"dv", "Head dimension of v", KB_INT, .default_json = "128", .min = 1, .max = 4096},
    [DECAY_MIN] = {"decay_min", "Lower bound of the uniform random decays", KB_FLOAT,
                   .default_json = "0", .min = 0, .max = 1},
    [DECAY_MAX] = {"decay_max", "Upper bound of the uniform random decays", KB_FLOAT,
                   .default_json = "1", .min = 0, .max = 1},
    [OUTLIER_DECAY] = {"outlier_decay", "Every decay of the last head's last channel", KB_FLOAT,
                       .optional = true, .min = 0, .max = 1},
    [INPUTS] = {"inputs", "Whether keys are normalised to unit length", KB_CHOICE,
                .default_json = "\"normal\"", .choices = CHOICES("normal", "upstream")},
    [DTYPE] = {"dtype", "Type of q, k, v, beta and out", KB_CHOICE, .default_json = "\"fp32\"",
               .earlier_json = "\"fp32\"", .choices = CHOICES("fp32", "bf16")},
};

static const char *const tensor_names[TENSOR_COUNT + 1] = {
    [Q] = "q",       [K] = "k",   [V] = "v",     [DECAY] = "decay",
    [BETA] = "beta", [S0] = "s0", [OUT] = "out", [S1] = "s1",
};

/* In fp32, a product of operands that are each split into two bf16 has an error of about 5e-6, and
 * a result passes through a few such products. tf32 or plain bf16 would fail. In bf16, each operand
 * of those products is rounded, which costs 1.7e-3 each time. `size` is the largest typical
 * element. `upstream` keys amplify the state without limit, so no elementwise bound is sound. */
static kb_tolerance tolerance_for(const kb_call *call, double size)
{
    const bool bf16 = prefill_is_bf16(call);
    if (call->params[INPUTS].integer == INPUTS_UPSTREAM)
        return (kb_tolerance){.rtol = -1, .norm = bf16 ? 8e-3 : 1e-3};
    if (bf16)
        return (kb_tolerance){.rtol = 2e-2, .atol = 3e-2 * size, .norm = 8e-3};
    return (kb_tolerance){.rtol = 8e-5, .atol = 8e-5 * size, .norm = 3e-5};
}

static kb_status plan_prefill(kb_call *call, kb_plan *plan)
{
    const prefill_shape s = prefill_shape_of(call);
    const kb_value *given = call->params;
    const int64_t batch = given[BATCH].integer, heads = given[HEADS].integer;
    const double least = given[DECAY_MIN].real, most = given[DECAY_MAX].real;
    if (least > most)
        return kb_fail(call, KB_UNSUPPORTED, "decay_min (%g) is above decay_max (%g)", least, most);
    const kb_dtype dtype = prefill_is_bf16(call) ? KB_BF16 : KB_F32;
    KB_TENSOR(plan, Q, KB_INPUT, dtype, batch, heads, s.t, s.dk);
    KB_TENSOR(plan, K, KB_INPUT, dtype, batch, heads, s.t, s.dk);
    KB_TENSOR(plan, V, KB_INPUT, dtype, batch, heads, s.t, s.dv);
    KB_TENSOR(plan, DECAY, KB_INPUT, KB_F32, batch, heads, s.t, s.dk)->draw =
        (kb_draw){KB_UNIFORM, .scale = least - most, .offset = most};
    KB_TENSOR(plan, BETA, KB_INPUT, dtype, batch, heads, s.t)->draw.distribution = KB_UNIFORM;
    KB_TENSOR(plan, S0, KB_INPUT, KB_F32, batch, heads, s.dk, s.dv);
    kb_tensor *out = KB_TENSOR(plan, OUT, KB_OUTPUT, dtype, batch, heads, s.t, s.dv);
    kb_tensor *s1 = KB_TENSOR(plan, S1, KB_OUTPUT, KB_F32, batch, heads, s.dk, s.dv);
    out->slice_rank = s1->slice_rank = 2;
    out->tolerance = tolerance_for(call, prefill_is_bf16(call) ? 1 : sqrt(s.dk));
    s1->tolerance = tolerance_for(call, 1);

    const double token_bytes = (double)kb_dtype_bytes(dtype) * (2 * s.dk + 2 * s.dv + 1) + 4 * s.dk;
    plan->bytes = s.sequences * (s.t * token_bytes + 8.0 * s.dk * s.dv);
    plan->flops = 7.0 * s.sequences * s.t * s.dk * s.dv;
    /* The chunked form runs on the tensor cores, so the fp32 rate is not its roofline. */
    plan->arithmetic = KB_TENSOR_CORES_16;
    /* On a GPU, each call of the reference takes as long as one sequence. A share is checked in up
     * to 32 calls, so it saves time only where the whole would need more calls than that. */
    plan->checked_share = fmin(1, 1e12 / plan->flops);
    return KB_OK;
}

/* For a single chunk, the chunked form is unlikely to win back the cost of its second launch. */
enum { MAX_UNCHUNKED_LENGTH = 32 };

/* `upstream` inputs are never chunked: keys that amplify the state make a chunk's triangular system
 * ill-conditioned. */
static bool is_chunked(const kb_call *call)
{
    const prefill_shape s = prefill_shape_of(call);
    return call->device->compute_capability == 90 && s.dk == CHUNKED_KEY &&
           s.dv % CHUNKED_STRIP == 0 && s.t > MAX_UNCHUNKED_LENGTH &&
           call->params[INPUTS].integer == INPUTS_NORMAL;
}

static kb_status tuned_needs(kb_call *call, kb_needs *needs)
{
    const prefill_shape s = prefill_shape_of(call);
    if (s.sequences * fmax(s.chunks, ceil((double)s.dv / TOKEN_STRIP)) > INT32_MAX)
        return kb_fail(call, KB_UNSUPPORTED, "tuned takes fewer than 2^31 chunks and strips");
    if (is_chunked(call))
        needs->workspace_bytes = (int64_t)s.sequences * s.chunks *
                                 (prefill_is_bf16(call) ? BF16_CHUNK_BYTES : FP32_CHUNK_BYTES);
    return KB_OK;
}

#ifdef KB_WITH_CUDA
static kb_status launch_tuned(kb_call *call)
{
    if (!is_chunked(call))
        return gdn_prefill_token_by_token(call);
    const bool bf16 = prefill_is_bf16(call);
    const kb_status status = bf16 ? gdn_prefill_solve_bf16(call) : gdn_prefill_solve_fp32(call);
    if (status != KB_OK)
        return status;
    return bf16 ? gdn_prefill_sweep_bf16(call) : gdn_prefill_sweep_fp32(call);
}
#endif

static const kb_operator prefill = {
    .size = sizeof(kb_operator),
    .name = OPERATOR_NAME,
    .summary = "The gated delta rule over a prompt, with one decay for each key channel",
    .params = params,
    .tensors = tensor_names,
    .plan = plan_prefill,
    .draw = gdn_prefill_channelwise_draw,
    .reference = gdn_prefill_channelwise_reference,
    .reference_kinds = KB_HOST | KB_CUDA,
};

static const kb_impl simple = {
    .size = sizeof(kb_impl),
    .operator_name = OPERATOR_NAME,
    .name = "simple",
    .kinds = KB_HOST | KB_CUDA,
    .deterministic = true,
    .launch = gdn_prefill_channelwise_simple,
};

static const kb_impl tuned = {
    .size = sizeof(kb_impl),
    .operator_name = OPERATOR_NAME,
    .name = "tuned",
    .kinds = KB_CUDA,
    .deterministic = true,
    .needs = tuned_needs,
    .launch = IF_CUDA(launch_tuned),
};

static const kb_impl unguarded = {
    .size = sizeof(kb_impl),
    .operator_name = OPERATOR_NAME,
    .name = "unguarded",
    .kinds = KB_HOST | KB_CUDA,
    .deterministic = true,
    .launch = gdn_prefill_channelwise_unguarded,
};

static const kb_operator *const operators[] = {&prefill, NULL};
static const kb_impl *const impls[] = {&simple, &tuned, &unguarded, NULL};

KB_PLUGIN(operators, impls);
