/* grouped_gemm: params, tensors, tolerances, counts and impls.
 * docs/reference/operators/grouped_gemm.md has the formulas. */
#include <math.h>

#include "common/declare.h"
#include "common/hopper/needs.h"
#include "grouped_gemm.h"

static const kb_param params[PARAM_COUNT + 1] = {
    [GROUPS] = {"groups", "Products", KB_INT, .default_json = "4", .min = 1, .max = MAX_GROUPS},
    [GROUP_ROWS] = {"rows", "Rows of a in each group, or one count for all", KB_INT_LIST,
                    .default_json = "[1024]", .min = 0, .max = 0x1p21},
    [COLUMNS_OF_B] = {"n", "Columns of b and c", KB_INT, .default_json = "1024", .min = 1,
                      .max = 65536},
    [ROWS_OF_B] = {"k", "Columns of a, and rows of b", KB_INT, .default_json = "1024", .min = 1,
                   .max = 65536},
    [SHARED_B] = {"shared_b", "Whether one b serves all groups", KB_BOOL, .default_json = "false"},
    [DTYPE] = {"dtype", "Type of a, b and c", KB_CHOICE, .default_json = "\"bf16\"",
               .choices = CHOICES("bf16", "fp16")},
    [INPUTS] = {"inputs", "How the inputs are generated", KB_CHOICE, .default_json = "\"normal\"",
                .choices = CHOICES("normal", "upstream")},
};

static const char *const tensor_names[TENSOR_COUNT + 1] = {
    [A] = "a",
    [B] = "b",
    [OFFSETS] = "offsets",
    [C] = "c",
};

static kb_status check_rows(kb_call *call)
{
    const long long groups = call->params[GROUPS].integer;
    const long long counts = call->params[GROUP_ROWS].list_length;
    if (counts != 1 && counts != groups)
        return kb_fail(call, KB_UNSUPPORTED,
                       "rows has %lld counts, but needs one for each of %lld groups or one for all",
                       counts, groups);
    if (gemm_shape_of(call).m == 0)
        return kb_fail(call, KB_UNSUPPORTED, "rows leaves every group empty");
    return KB_OK;
}

static int matrices_read(const kb_call *call, const gemm_shape *s)
{
    int filled = 0;
    for (int32_t group = 0; group < s->groups; group++)
        filled += rows_of_group(call, group) > 0;
    return s->shared_b ? 1 : filled;
}

static kb_status plan_products(kb_call *call, kb_plan *plan)
{
    const kb_status status = check_rows(call);
    if (status != KB_OK)
        return status;
    const gemm_shape s = gemm_shape_of(call);
    const kb_dtype dtype = call->params[DTYPE].integer == DTYPE_BF16 ? KB_BF16 : KB_F16;
    const bool upstream = call->params[INPUTS].integer == INPUTS_UPSTREAM;
    const kb_draw draw = {upstream ? KB_UNIFORM : KB_NORMAL, .scale = 1};
    KB_TENSOR(plan, A, KB_INPUT, dtype, s.m, s.k)->draw = draw;
    KB_TENSOR(plan, B, KB_INPUT, dtype, s.shared_b ? 1 : s.groups, s.k, s.n)->draw = draw;
    KB_TENSOR(plan, OFFSETS, KB_INPUT, KB_I32, s.groups + 1);
    kb_tensor *c = KB_TENSOR(plan, C, KB_OUTPUT, dtype, s.m, s.n);
    c->slice_rank = 1;
    /* Tensor cores truncate, so the errors of the k additions need not cancel. Each may cost one
     * fp32 ulp of the partial sum, which can reach about 2 sqrt(k) even when the result is
     * small. */
    c->tolerance = rounded_once(dtype, s.k * 0x1p-23 * 2 * sqrt(s.k));

    const double m = s.m, n = s.n, k = s.k;
    plan->bytes = 2 * (m * k + m * n + k * n * matrices_read(call, &s)) + 4 * (s.groups + 1);
    plan->flops = 2 * m * n * k;
    plan->arithmetic = KB_TENSOR_CORES_16;
    /* Limits the reference to under 0.5 s on a GPU. It reads fp16 more slowly than bf16. */
    plan->checked_share = fmin(1, (dtype == KB_BF16 ? 3.5e12 : 3e11) / plan->flops);
    return KB_OK;
}

static kb_status tuned_needs(kb_call *call, kb_needs *needs)
{
    (void)needs;
    const gemm_shape s = gemm_shape_of(call);
    if (s.n % 8 != 0 || s.k % 8 != 0)
        return kb_fail(call, KB_UNSUPPORTED, "tuned takes n and k in multiples of 8, not %d and %d",
                       s.n, s.k);
    return require_hopper(call);
}

static const kb_operator grouped_gemm = {
    .size = sizeof(kb_operator),
    .name = "grouped_gemm",
    .summary = "GEMMs with different row counts, in one launch",
    .params = params,
    .tensors = tensor_names,
    .plan = plan_products,
    .draw = grouped_gemm_draw,
    .reference = grouped_gemm_reference,
    .reference_kinds = KB_HOST | KB_CUDA,
};

static const kb_impl simple = {
    .size = sizeof(kb_impl),
    .operator_name = "grouped_gemm",
    .name = "simple",
    .kinds = KB_HOST | KB_CUDA,
    .deterministic = true,
    .launch = grouped_gemm_simple,
};

static const kb_impl tuned = {
    .size = sizeof(kb_impl),
    .operator_name = "grouped_gemm",
    .name = "tuned",
    .kinds = KB_CUDA,
    .deterministic = true,
    .needs = tuned_needs,
    .launch = IF_CUDA(grouped_gemm_persistent_tiles),
    .report = grouped_gemm_report_tile,
};

static const kb_operator *const operators[] = {&grouped_gemm, NULL};
static const kb_impl *const impls[] = {&simple, &tuned, NULL};

KB_PLUGIN(operators, impls);
