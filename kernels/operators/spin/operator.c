/* spin: busy-waits for a known time, so that the timer itself can be checked. */
#include <time.h>

#include "spin/spin.h"

static const kb_param params[] = {
    {.name = "ns", .summary = "How long to wait", .default_json = "10000", .min = 1, .max = 60e9},
    {0},
};

static const char *const tensors[] = {"waited", NULL};

static kb_status plan(kb_call *call, kb_plan *plan)
{
    (void)call;
    KB_TENSOR(plan, SPIN_WAITED, KB_OUTPUT, KB_I64, 1);
    return KB_OK;
}

static kb_status reference(kb_call *call)
{
    call->window->values[0] = call->params[SPIN_NS].real;
    return KB_OK;
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static kb_status launch(kb_call *call)
{
#ifdef KB_WITH_CUDA
    if (call->device->kind == KB_CUDA)
        return spin_on_gpu(call);
#endif
    const int64_t start_ns = now_ns(), ns = call->params[SPIN_NS].integer;
    *(int64_t *)call->tensors[SPIN_WAITED].data = ns;
    while (now_ns() - start_ns < ns)
        continue;
    return KB_OK;
}

static const kb_operator spin = {
    .size = sizeof(kb_operator),
    .name = "spin",
    .summary = "Busy-waits for a known time, to check the timer",
    .params = params,
    .tensors = tensors,
    .plan = plan,
    .reference = reference,
    .reference_kinds = KB_HOST,
};

static const kb_impl simple = {
    .size = sizeof(kb_impl),
    .operator_name = "spin",
    .name = "simple",
    .kinds = KB_HOST | KB_CUDA,
    .deterministic = true,
    .launch = launch,
};

static const kb_operator *const operators[] = {&spin, NULL};
static const kb_impl *const impls[] = {&simple, NULL};
KB_PLUGIN(operators, impls);
