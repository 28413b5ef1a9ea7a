/* attention_bwd: params, tensors, tolerances, counts and impls.
 * docs/reference/operators/attention_bwd.md has the formulas. */
#include <math.h>

#include "attention_bwd.h"
#include "common/declare.h"
#include "common/hopper/needs.h"
#include "schedule.h"

static const kb_param params[PARAM_COUNT + 1] = {
    [BATCH] = {"batch", "Sequences", KB_INT, .default_json = "1", .min = 1, .max = 65535},
    [HQ] = {"hq", "Query heads", KB_INT, .default_json = "16", .min = 1, .max = 4096},
    [HK] = {"hk", "Key and value heads; it must divide hq", KB_INT, .default_json = "16", .min = 1,
            .max = 4096},
    [SQ] = {"sq", "Queries in each sequence", KB_INT, .default_json = "1024", .min = 1,
            .max = 0x1p20},
    [SK] = {"sk", "Keys in each sequence", KB_INT, .default_json = "1024", .min = 1, .max = 0x1p20},
    [D] = {"d", "Head dimension of q and k", KB_INT, .default_json = "128", .min = 1,
           .max = MAX_ROW_LENGTH},
    [DV] = {"dv", "Head dimension of v; d if left out", KB_INT, .optional = true, .min = 1,
            .max = MAX_ROW_LENGTH},
    [LEFT] = {"left", "Earlier keys that a query sees; -1 for all", KB_INT, .default_json = "-1",
              .min = -1, .max = 0x1p20},
    [RIGHT] = {"right", "Later keys that a query sees; -1 for all, 0 for causal", KB_INT,
               .default_json = "-1", .min = -1, .max = 0x1p20},
    [SCALE] = {"scale", "Softmax scale; 1 / sqrt(d) if left out", KB_FLOAT, .optional = true,
               .min = 1e-6, .max = 1},
    [DETERMINISTIC] = {"deterministic", "Whether the gradients must repeat bit for bit", KB_BOOL,
                       .default_json = "true"},
    [DTYPE] = {"dtype", "Type of all tensors but lse", KB_CHOICE, .default_json = "\"bf16\"",
               .choices = CHOICES("bf16")},
};

static const char *const tensor_names[TENSOR_COUNT + 1] = {
    [Q] = "q",     [K] = "k",           [V] = "v",           [O] = "o",           [DOUT] = "dout",
    [LSE] = "lse", [GRAD_Q] = "grad_q", [GRAD_K] = "grad_k", [GRAD_V] = "grad_v",
};

/* A kernel rounds p and ds to bf16 as operands. Together with rounding the gradient, that costs a
 * norm error of about 2.4e-3. Under a mask, rows differ in size a hundredfold, so no elementwise
 * bound suits them all. Where no query sees more than one key, grad_q and grad_k are exactly zero,
 * and a kernel returns the fp32 rounding noise of dout.v - dout.o. */
static kb_tolerance tolerance_for(const bwd_shape *s, int output)
{
    const token_range seeing = mask_queries_of(s->mask, 0, s->sk);
    if (output == GRAD_V || mask_visible_pairs(s->mask) > seeing.end - seeing.first)
        return (kb_tolerance){.rtol = -1, .norm = 5e-3};
    const double terms = output == GRAD_K ? s->group * (s->sk == 1 ? s->sq : 1.0) : 1;
    return (kb_tolerance){.atol = 0x1p-18 * s->scale * s->dv * sqrt(terms), .norm = -1};
}

static kb_status plan_gradients(kb_call *call, kb_plan *plan)
{
    const bwd_shape s = bwd_shape_of(call);
    if (s.hq % s.hk != 0)
        return kb_fail(call, KB_UNSUPPORTED, "hq (%d) must be a multiple of hk (%d)", s.hq, s.hk);
    KB_TENSOR(plan, Q, KB_INPUT, KB_BF16, s.batch, s.sq, s.hq, s.d);
    KB_TENSOR(plan, K, KB_INPUT, KB_BF16, s.batch, s.sk, s.hk, s.d);
    KB_TENSOR(plan, V, KB_INPUT, KB_BF16, s.batch, s.sk, s.hk, s.dv);
    KB_TENSOR(plan, O, KB_INPUT, KB_BF16, s.batch, s.sq, s.hq, s.dv);
    KB_TENSOR(plan, DOUT, KB_INPUT, KB_BF16, s.batch, s.sq, s.hq, s.dv);
    KB_TENSOR(plan, LSE, KB_INPUT, KB_F32, s.batch, s.hq, s.sq);
    KB_TENSOR(plan, GRAD_Q, KB_OUTPUT, KB_BF16, s.batch, s.sq, s.hq, s.d);
    KB_TENSOR(plan, GRAD_K, KB_OUTPUT, KB_BF16, s.batch, s.sk, s.hk, s.d);
    KB_TENSOR(plan, GRAD_V, KB_OUTPUT, KB_BF16, s.batch, s.sk, s.hk, s.dv);
    for (int output = GRAD_Q; output <= GRAD_V; output++) {
        plan->tensors[output].slice_rank = 3;
        plan->tensors[output].tolerance = tolerance_for(&s, output);
    }

    const double query_rows = (double)s.batch * s.sq * s.hq;
    const double key_rows = (double)s.batch * s.sk * s.hk;
    const double pairs = (double)s.batch * s.hq * (double)mask_visible_pairs(s.mask);
    plan->bytes = 4 * (s.d + s.dv) * (query_rows + key_rows) + 4 * query_rows;
    plan->flops = pairs * (6 * s.d + 4 * s.dv);
    plan->arithmetic = KB_TENSOR_CORES_16;
    /* Limits the reference to about 0.1 s on a GPU. */
    plan->checked_share = fmin(1, 1.2e8 / pairs);
    return KB_OK;
}

static kb_status draw_forward(kb_call *call)
{
#ifdef KB_WITH_CUDA
    const kb_status status =
        call->device->kind == KB_CUDA ? attention_bwd_quick_forward(call) : KB_UNSUPPORTED;
    if (status != KB_UNSUPPORTED)
        return status == KB_OK ? attention_bwd_check_forward(call) : status;
#endif
    return attention_bwd_plain_forward(call);
}

static kb_status reference(kb_call *call)
{
#ifdef KB_WITH_CUDA
    if (call->device->kind == KB_CUDA)
        return attention_bwd_quick_reference(call);
#endif
    return attention_bwd_reference(call);
}

static kb_status tuned_needs(kb_call *call, kb_needs *needs)
{
    const bwd_shape s = bwd_shape_of(call);
    if ((s.d != 64 && s.d != 128) || s.dv != s.d)
        return kb_fail(call, KB_UNSUPPORTED,
                       "tuned takes d and dv both 64 or both 128, not %d and %d", s.d, s.dv);
    if (!schedule_fits(&s))
        return kb_fail(call, KB_UNSUPPORTED, "tuned takes fewer than 2^30 tiles of %d rows",
                       SUM_ROWS);
    needs->deterministic = call->params[DETERMINISTIC].integer;
    const schedule plan = schedule_of(&s, call->device->sm_count, needs->deterministic);
    needs->workspace_bytes = workspace_layout_of(&plan).bytes;
    return require_hopper(call);
}

#ifdef KB_WITH_CUDA
static kb_status launch_tuned(kb_call *call)
{
    return attention_bwd_keys_in_registers(call, call->params[DETERMINISTIC].integer);
}

static kb_status launch_unordered(kb_call *call)
{
    return attention_bwd_keys_in_registers(call, false);
}
#endif

static const kb_operator attention_bwd = {
    .size = sizeof(kb_operator),
    .name = "attention_bwd",
    .summary = "The gradients of softmax attention, repeatable bit for bit",
    .params = params,
    .tensors = tensor_names,
    .plan = plan_gradients,
    .draw = draw_forward,
    .reference = reference,
    .reference_kinds = KB_HOST | KB_CUDA,
};

static const kb_impl simple = {
    .size = sizeof(kb_impl),
    .operator_name = "attention_bwd",
    .name = "simple",
    .kinds = KB_HOST | KB_CUDA,
    .deterministic = true,
    .launch = attention_bwd_simple,
};

static const kb_impl tuned = {
    .size = sizeof(kb_impl),
    .operator_name = "attention_bwd",
    .name = "tuned",
    .kinds = KB_CUDA,
    .needs = tuned_needs,
    .launch = IF_CUDA(launch_tuned),
};

/* A planted fault: it claims to be deterministic when the case asks, but adds in any order. */
static const kb_impl unordered = {
    .size = sizeof(kb_impl),
    .operator_name = "attention_bwd",
    .name = "unordered",
    .kinds = KB_CUDA,
    .needs = tuned_needs,
    .launch = IF_CUDA(launch_unordered),
};

static const kb_operator *const operators[] = {&attention_bwd, NULL};
static const kb_impl *const impls[] = {&simple, &tuned, &unordered, NULL};

KB_PLUGIN(operators, impls);
