/* mamba2_chunk_state: tensors, tolerance, counts and impls. Its page in docs/ has the formula. */
#include "common/mamba2/plan.h"
#include "mamba2_chunk_state.h"

static const kb_param params[PARAM_COUNT + 1] = {MAMBA2_PARAMS()};

static const char *const tensor_names[TENSOR_COUNT + 1] = {
    [BM] = "bm", [X] = "x", [DT] = "dt", [DA] = "da", [STATES] = "states",
};

static kb_status plan_states(kb_call *call, kb_plan *plan)
{
    const mamba2_shape s = mamba2_shape_of(call);
    const kb_status status = mamba2_check_shape(call, &s);
    if (status != KB_OK)
        return status;

    const bool uniform = call->params[INPUTS].integer == UPSTREAM;
    const kb_draw draw = {uniform ? KB_UNIFORM : KB_NORMAL, .scale = 1};
    const double mean_square = uniform ? 1.0 / 3 : 1;
    KB_TENSOR(plan, BM, KB_INPUT, s.dtype, s.batch, s.t, s.groups, s.n)->draw = draw;
    KB_TENSOR(plan, X, KB_INPUT, s.dtype, s.batch, s.t, s.heads, s.p)->draw = draw;
    mamba2_declare_steps(call, plan, DT, DA);
    kb_tensor *states =
        KB_TENSOR(plan, STATES, KB_OUTPUT, s.dtype, s.batch, s.chunks, s.heads, s.p, s.n);
    states->slice_rank = 3;
    states->tolerance =
        mamba2_tolerance(s.dtype, mamba2_squared_weights(call) * mean_square * mean_square);

    double elements = 0;
    for (int i = 0; i < TENSOR_COUNT; i++)
        elements += (double)kb_element_count(&plan->tensors[i]);
    mamba2_set_work(plan, elements * (double)kb_dtype_bytes(s.dtype),
                    2.0 * s.batch * s.t * s.heads * s.p * s.n);
    return KB_OK;
}

static const kb_operator mamba2_chunk_state = {
    .size = sizeof(kb_operator),
    .name = "mamba2_chunk_state",
    .summary = "What each chunk of tokens adds to the Mamba-2 state",
    .params = params,
    .tensors = tensor_names,
    .plan = plan_states,
    .draw = mamba2_chunk_state_draw,
    .reference = mamba2_chunk_state_reference,
    .reference_kinds = KB_HOST | KB_CUDA,
};

static const kb_impl simple = {
    .size = sizeof(kb_impl),
    .operator_name = "mamba2_chunk_state",
    .name = "simple",
    .kinds = KB_HOST | KB_CUDA,
    .deterministic = true,
    .launch = mamba2_chunk_state_simple,
};

static const kb_impl tuned = {
    .size = sizeof(kb_impl),
    .operator_name = "mamba2_chunk_state",
    .name = "tuned",
    .kinds = KB_CUDA,
    .deterministic = true,
    .needs = mamba2_tuned_needs,
    .launch = IF_CUDA(mamba2_chunk_state_warpgroup_per_head),
};

static const kb_operator *const operators[] = {&mamba2_chunk_state, NULL};
static const kb_impl *const impls[] = {&simple, &tuned, NULL};

KB_PLUGIN(operators, impls);
