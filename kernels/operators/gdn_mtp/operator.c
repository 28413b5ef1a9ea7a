/* gdn_mtp: params, tensors, counts and impls.
 * docs/reference/operators/gdn_mtp.md has the formulas. */
#include "common/gdn_step/plan.h"
#include "gdn_mtp.h"

static const kb_param params[PARAM_COUNT + 1] = {
    GDN_PARAMS,
    [LAYOUT] = {"layout", "A head's state is always [dv, dk]", KB_CHOICE, .default_json = "\"vk\"",
                .choices = CHOICES("vk")},
    [TOKENS] = {"t", "Draft tokens in each sequence", KB_INT, .default_json = "4", .min = 1,
                .max = MTP_MAX_TOKENS},
    [SLOTS] = {"slots", "States in the pool; batch if left out", KB_INT, .optional = true, .min = 1,
               .max = 0x1p22},
    [CACHE_STATES] = {"cache_states", "Write the state after each token to the cache", KB_BOOL,
                      .default_json = "true"},
    [UPDATE_STATE] = {"update_state", "Write the last state back to the pool", KB_BOOL,
                      .default_json = "true"},
    [INDICES] = {"indices", "How the slots in idx are chosen", KB_CHOICE,
                 .default_json = "\"in_order\"",
                 .choices = CHOICES("in_order", "permuted", "padded")},
};

static const char *const tensor_names[TENSOR_COUNT + 1] = {
    GDN_TENSOR_NAMES, [STATE] = "pool", [IDX] = "idx", [CACHE] = "cache"};

static void declare_tensors(const kb_call *call, kb_plan *plan, const gdn_shape *s,
                            const mtp_shape *m)
{
    const kb_dtype dtype = gdn_dtype(call);
    KB_TENSOR(plan, Q, KB_INPUT, dtype, s->batch, m->t, s->h, s->dk);
    KB_TENSOR(plan, K, KB_INPUT, dtype, s->batch, m->t, s->h, s->dk);
    KB_TENSOR(plan, V, KB_INPUT, dtype, s->batch, m->t, s->hv, s->dv);
    KB_TENSOR(plan, A, KB_INPUT, dtype, s->batch, m->t, s->hv);
    KB_TENSOR(plan, B, KB_INPUT, dtype, s->batch, m->t, s->hv);
    KB_TENSOR(plan, A_LOG, KB_INPUT, KB_F32, s->hv);
    KB_TENSOR(plan, DT_BIAS, KB_INPUT, KB_F32, s->hv);
    KB_TENSOR(plan, IDX, KB_INPUT, KB_I32, s->batch);
    KB_TENSOR(plan, OUT, KB_OUTPUT, dtype, s->batch, m->t, s->hv, s->dv)->slice_rank = 1;
    gdn_declare_state(plan, s, m->update_state ? KB_IN_PLACE : KB_INPUT, m->slots);
    /* Padding must leave its rows of the cache unchanged. That can be checked only if the cache is
     * declared in-place. */
    const kb_role cache_role = call->params[INDICES].integer == PADDED ? KB_IN_PLACE : KB_OUTPUT;
    if (m->cache_states)
        KB_TENSOR(plan, CACHE, cache_role, KB_F32, s->batch, m->t, s->hv, s->dv, s->dk)
            ->slice_rank = 1;
}

/* A row of padding costs only its index and its zeros in `out`. */
static void count_work(const kb_call *call, kb_plan *plan, const gdn_shape *s, const mtp_shape *m)
{
    const int32_t padding =
        call->params[INDICES].integer == PADDED ? (s->batch + 1) / MTP_PADDING_PERIOD : 0;
    const double rows = s->batch - padding, state_elements = (double)gdn_state_elements(s);
    const double states = 1 + m->update_state + m->t * m->cache_states;
    const double out_bytes = (double)kb_dtype_bytes(gdn_dtype(call)) * m->t * s->hv * s->dv;
    plan->bytes = rows * (4 * state_elements * states + m->t * gdn_token_bytes(call, s)) +
                  padding * out_bytes + 4.0 * s->batch + 8.0 * s->hv;
    plan->flops = 6 * rows * m->t * state_elements;
}

static kb_status plan_steps(kb_call *call, kb_plan *plan)
{
    const gdn_shape s = gdn_shape_of(call);
    const mtp_shape m = mtp_shape_of(call);
    if (m.slots < s.batch)
        return kb_fail(call, KB_UNSUPPORTED, "slots (%d) must be at least batch (%d)", m.slots,
                       s.batch);
    declare_tensors(call, plan, &s, &m);
    count_work(call, plan, &s, &m);
    const kb_status status = gdn_finish_plan(call, plan, &s);
    if (m.cache_states)
        plan->tensors[CACHE].tolerance = plan->tensors[STATE].tolerance;
    if (!m.update_state)
        plan->tensors[STATE].tolerance = (kb_tolerance){0};
    return status;
}

static kb_status tuned_needs(kb_call *call, kb_needs *needs)
{
    const int64_t heads = kb_element_count(&call->tensors[A]);
    if (heads > INT32_MAX)
        return kb_fail(call, KB_UNSUPPORTED, "tuned takes batch * t * hv below 2^31, not %" PRId64,
                       heads);
    return gdn_tuned_needs(call, needs);
}

#ifdef KB_WITH_CUDA
static kb_status tuned_launch(kb_call *call)
{
    return gdn_mtp_products_first_fits(call) ? gdn_mtp_products_first(call)
                                             : gdn_mtp_token_by_token(call);
}
#endif

static const kb_operator gdn_mtp = {
    .size = sizeof(kb_operator),
    .name = "gdn_mtp",
    .summary = "The gated delta rule over a few draft tokens, for speculative decoding",
    .params = params,
    .tensors = tensor_names,
    .plan = plan_steps,
    .draw = gdn_mtp_draw,
    .reference = gdn_mtp_reference,
    .reference_kinds = KB_HOST | KB_CUDA,
};

static const kb_impl simple = {
    .size = sizeof(kb_impl),
    .operator_name = "gdn_mtp",
    .name = "simple",
    .kinds = KB_HOST | KB_CUDA,
    .deterministic = true,
    .launch = gdn_mtp_simple,
};

static const kb_impl tuned = {
    .size = sizeof(kb_impl),
    .operator_name = "gdn_mtp",
    .name = "tuned",
    .kinds = KB_CUDA,
    .deterministic = true,
    .needs = tuned_needs,
    .launch = IF_CUDA(tuned_launch),
};

static const kb_operator *const operators[] = {&gdn_mtp, NULL};
static const kb_impl *const impls[] = {&simple, &tuned, NULL};

KB_PLUGIN(operators, impls);
