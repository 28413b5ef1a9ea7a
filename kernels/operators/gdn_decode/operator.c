/* gdn_decode: params, tensors, counts and impls. docs/reference/operators/gdn_decode.md has the
 * formulas. */
#include "common/gdn_step/plan.h"
#include "gdn_decode.h"

static const kb_param params[STEP_PARAMS + 1] = {
    GDN_PARAMS,
    [LAYOUT] = {"layout", "A head's state is [dv, dk] (vk) or [dk, dv] (kv)", KB_CHOICE,
                .default_json = "\"vk\"", .choices = CHOICES("vk", "kv")},
};

static const char *const tensor_names[STEP_TENSORS + 1] = {GDN_TENSOR_NAMES, [STATE] = "state"};

static kb_status plan_step(kb_call *call, kb_plan *plan)
{
    const gdn_shape s = gdn_shape_of(call);
    const kb_dtype dtype = gdn_dtype(call);
    KB_TENSOR(plan, Q, KB_INPUT, dtype, s.batch, s.h, s.dk);
    KB_TENSOR(plan, K, KB_INPUT, dtype, s.batch, s.h, s.dk);
    KB_TENSOR(plan, V, KB_INPUT, dtype, s.batch, s.hv, s.dv);
    KB_TENSOR(plan, A, KB_INPUT, dtype, s.batch, s.hv);
    KB_TENSOR(plan, B, KB_INPUT, dtype, s.batch, s.hv);
    KB_TENSOR(plan, A_LOG, KB_INPUT, KB_F32, s.hv);
    KB_TENSOR(plan, DT_BIAS, KB_INPUT, KB_F32, s.hv);
    KB_TENSOR(plan, OUT, KB_OUTPUT, dtype, s.batch, s.hv, s.dv)->slice_rank = 2;
    gdn_declare_state(plan, &s, KB_IN_PLACE, s.batch);

    const double state_elements = (double)gdn_state_elements(&s);
    plan->bytes = s.batch * (8 * state_elements + gdn_token_bytes(call, &s)) + 8.0 * s.hv;
    plan->flops = 6.0 * s.batch * state_elements;
    return gdn_finish_plan(call, plan, &s);
}

#ifdef KB_WITH_CUDA
static kb_status tuned_launch(kb_call *call)
{
    return call->params[LAYOUT].integer == LAYOUT_KV ? gdn_decode_block_per_strip(call)
                                                     : gdn_decode_lanes_per_row(call);
}
#endif

static const kb_operator gdn_decode = {
    .size = sizeof(kb_operator),
    .name = "gdn_decode",
    .summary = "One token of the gated delta rule, with its fp32 state updated in place",
    .params = params,
    .tensors = tensor_names,
    .plan = plan_step,
    .draw = gdn_decode_draw,
    .reference = gdn_decode_reference,
    .reference_kinds = KB_HOST | KB_CUDA,
};

static const kb_impl simple = {
    .size = sizeof(kb_impl),
    .operator_name = "gdn_decode",
    .name = "simple",
    .kinds = KB_HOST | KB_CUDA,
    .deterministic = true,
    .launch = gdn_decode_simple,
};

static const kb_impl tuned = {
    .size = sizeof(kb_impl),
    .operator_name = "gdn_decode",
    .name = "tuned",
    .kinds = KB_CUDA,
    .deterministic = true,
    .needs = gdn_tuned_needs,
    .launch = IF_CUDA(tuned_launch),
};

static const kb_operator *const operators[] = {&gdn_decode, NULL};
static const kb_impl *const impls[] = {&simple, &tuned, NULL};

KB_PLUGIN(operators, impls);
