/* rewrite: params, tensors, counts and impls. */
#include <inttypes.h>

#include "common/declare.h"
#include "rewrite.h"

enum { VECTOR_BYTES = 16 };

static const kb_param params[PARAM_COUNT + 1] = {
    [BYTES] = {"bytes", "Size of the buffer, a multiple of 16", KB_INT, .default_json = "2097152",
               .min = VECTOR_BYTES, .max = 0x1p39},
};

static const char *const tensor_names[TENSOR_COUNT + 1] = {[BUFFER] = "buffer"};

static kb_status plan_rewrite(kb_call *call, kb_plan *plan)
{
    const int64_t bytes = call->params[BYTES].integer;
    if (bytes % VECTOR_BYTES != 0)
        return kb_fail(call, KB_UNSUPPORTED, "bytes (%" PRId64 ") must be a multiple of %d", bytes,
                       VECTOR_BYTES);
    /* Negation is exact, so the tolerance stays at zero, which demands exact values. */
    KB_TENSOR(plan, BUFFER, KB_IN_PLACE, KB_F32, bytes / kb_dtype_bytes(KB_F32))->slice_rank = 1;
    plan->bytes = 2.0 * (double)bytes;
    return KB_OK;
}

static const kb_operator rewrite = {
    .size = sizeof(kb_operator),
    .name = "rewrite",
    .summary = "Reads a buffer and writes it back negated: the floor for in-place operators",
    .params = params,
    .tensors = tensor_names,
    .plan = plan_rewrite,
    .reference = rewrite_reference,
    .reference_kinds = KB_HOST | KB_CUDA,
};

static const kb_impl simple = {
    .size = sizeof(kb_impl),
    .operator_name = "rewrite",
    .name = "simple",
    .kinds = KB_HOST | KB_CUDA,
    .deterministic = true,
    .launch = rewrite_simple,
};

static const kb_impl tuned = {
    .size = sizeof(kb_impl),
    .operator_name = "rewrite",
    .name = "tuned",
    .kinds = KB_CUDA,
    .deterministic = true,
    .launch = IF_CUDA(rewrite_block_per_chunk),
};

static const kb_operator *const operators[] = {&rewrite, NULL};
static const kb_impl *const impls[] = {&simple, &tuned, NULL};

KB_PLUGIN(operators, impls);
