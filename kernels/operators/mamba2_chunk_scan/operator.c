/* mamba2_chunk_scan: tensors, tolerance, counts and impls. Its page in docs/ has the formula. */
#include "common/mamba2/plan.h"
#include "mamba2_chunk_scan.h"

static const kb_param params[PARAM_COUNT + 1] = {
    MAMBA2_PARAMS(, "only_prev", "only_cb", "only_skip", "nan_above_diagonal"),
};

static const char *const tensor_names[TENSOR_COUNT + 1] = {
    [CB] = "cb", [X] = "x",       [DT] = "dt",     [DA] = "da",
    [CM] = "cm", [PREV] = "prev", [SKIP] = "skip", [OUT] = "out",
};

static void declare_tensors(const kb_call *call, kb_plan *plan, const mamba2_shape *s)
{
    KB_TENSOR(plan, CB, KB_INPUT, s->dtype, s->batch, s->chunks, s->groups, s->chunk, s->chunk);
    KB_TENSOR(plan, X, KB_INPUT, s->dtype, s->batch, s->t, s->heads, s->p);
    mamba2_declare_steps(call, plan, DT, DA);
    KB_TENSOR(plan, CM, KB_INPUT, s->dtype, s->batch, s->t, s->groups, s->n);
    KB_TENSOR(plan, PREV, KB_INPUT, s->dtype, s->batch, s->chunks, s->heads, s->p, s->n);
    KB_TENSOR(plan, SKIP, KB_INPUT, s->dtype, s->heads);
    KB_TENSOR(plan, OUT, KB_OUTPUT, s->dtype, s->batch, s->t, s->heads, s->p)->slice_rank = 2;
}

/* Zeroes the terms that this choice of `inputs` leaves out. Returns the approximate sum of squares
 * of the other terms. */
static double choose_terms(const kb_call *call, kb_tensor *tensors, const mamba2_shape *s)
{
    const struct {
        int tensor, alone_in;
        double squares;
    } terms[] = {
        {PREV, ONLY_PREV, s->n}, {CB, ONLY_CB, mamba2_squared_weights(call)}, {SKIP, ONLY_SKIP, 1}};
    const int64_t inputs = call->params[INPUTS].integer;
    const bool one_alone = inputs == ONLY_PREV || inputs == ONLY_CB || inputs == ONLY_SKIP;
    double squares = 0;
    for (size_t i = 0; i < sizeof terms / sizeof terms[0]; i++) {
        if (one_alone && inputs != terms[i].alone_in)
            tensors[terms[i].tensor].draw = (kb_draw){KB_CONSTANT, .offset = 0};
        else
            squares += terms[i].squares;
    }
    return squares;
}

static kb_status plan_scan(kb_call *call, kb_plan *plan)
{
    const mamba2_shape s = mamba2_shape_of(call);
    const kb_status status = mamba2_check_shape(call, &s);
    if (status != KB_OK)
        return status;

    declare_tensors(call, plan, &s);
    plan->tensors[OUT].tolerance = mamba2_tolerance(s.dtype, choose_terms(call, plan->tensors, &s));

    /* The byte and FLOP counts include only the lower triangle of cb. */
    const double tokens = (double)s.batch * s.t;
    double elements = tokens * s.groups * (s.chunk + 1) / 2;
    for (int i = 0; i < TENSOR_COUNT; i++)
        elements += i == CB ? 0 : (double)kb_element_count(&plan->tensors[i]);
    mamba2_set_work(plan, elements * (double)kb_dtype_bytes(s.dtype),
                    tokens * s.heads * s.p * (s.chunk + 2 * s.n));
    return KB_OK;
}

static const kb_operator mamba2_chunk_scan = {
    .size = sizeof(kb_operator),
    .name = "mamba2_chunk_scan",
    .summary = "The Mamba-2 output, given the state that each chunk starts from",
    .params = params,
    .tensors = tensor_names,
    .plan = plan_scan,
    .draw = mamba2_chunk_scan_draw,
    .reference = mamba2_chunk_scan_reference,
    .reference_kinds = KB_HOST | KB_CUDA,
};

static const kb_impl simple = {
    .size = sizeof(kb_impl),
    .operator_name = "mamba2_chunk_scan",
    .name = "simple",
    .kinds = KB_HOST | KB_CUDA,
    .deterministic = true,
    .launch = mamba2_chunk_scan_simple,
};

static const kb_impl tuned = {
    .size = sizeof(kb_impl),
    .operator_name = "mamba2_chunk_scan",
    .name = "tuned",
    .kinds = KB_CUDA,
    .deterministic = true,
    .needs = mamba2_tuned_needs,
    .launch = IF_CUDA(mamba2_chunk_scan_rows_in_registers),
};

static const kb_operator *const operators[] = {&mamba2_chunk_scan, NULL};
static const kb_impl *const impls[] = {&simple, &tuned, NULL};

KB_PLUGIN(operators, impls);
