/* faulty: planted faults, to test the checker and the isolation of cases. */
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "faulty/faulty.h"

static const kb_param params[] = {
    {.name = "n", .summary = "Elements", .default_json = "10000", .min = 2, .max = 1e15},
    {.name = "checked_share",
     .summary = "Share of the elements that the reference computes",
     .type = KB_FLOAT,
     .default_json = "1",
     .earlier_json = "1",
     .min = 1e-6,
     .max = 1},
    {0},
};

static const char *const tensors[] = {"x", "y", "total", NULL};

static kb_status plan(kb_call *call, kb_plan *plan)
{
    const int64_t n = call->params[FAULTY_N].integer;
    const kb_tolerance few_roundings = {.rtol = 1e-6, .atol = 1e-6, .norm = 1e-6};
    KB_TENSOR(plan, FAULTY_X, KB_INPUT, KB_F32, n);
    kb_tensor *y = KB_TENSOR(plan, FAULTY_Y, KB_OUTPUT, KB_F32, n);
    kb_tensor *total = KB_TENSOR(plan, FAULTY_TOTAL, KB_IN_PLACE, KB_F32, n);
    y->tolerance = total->tolerance = few_roundings;
    y->slice_rank = total->slice_rank = 1;
    total->strides[0] = 2;
    plan->checked_share = call->params[FAULTY_CHECKED_SHARE].real;
    plan->bytes = 16 * (double)n;
    plan->flops = 3 * (double)n;
    return KB_OK;
}

static const kb_operator faulty = {
    .size = sizeof(kb_operator),
    .name = "faulty",
    .summary = "Planted faults, to check the verdicts and the isolation",
    .params = params,
    .tensors = tensors,
    .plan = plan,
    .reference = faulty_reference,
    .reference_kinds = KB_HOST | KB_CUDA,
};

static kb_status needs_memo(kb_call *call, kb_needs *needs)
{
    needs->workspace_bytes = 2 * (int64_t)sizeof(float) * call->params[FAULTY_N].integer;
    return KB_OK;
}

static kb_status needs_too_much_shared_memory(kb_call *call, kb_needs *needs)
{
    needs->shared_memory_bytes = call->device->shared_memory_bytes + 16384;
    return KB_OK;
}

static kb_status needs_norm(kb_call *call, kb_needs *needs, double norm)
{
    needs->tolerances[FAULTY_Y] = (kb_tolerance){.rtol = -1, .norm = norm};
    needs->tolerance_why = "planted: only the norm is bounded";
    return needs_memo(call, needs);
}

static kb_status needs_norm_of_16_bits(kb_call *call, kb_needs *needs)
{
    return needs_norm(call, needs, 0x1p-6);
}

static kb_status needs_any_norm(kb_call *call, kb_needs *needs)
{
    return needs_norm(call, needs, 0.95);
}

static kb_status run_out_of_memory(kb_call *call)
{
    return kb_fail(call, KB_OUT_OF_MEMORY, "planted: an allocation that the forecast did not know");
}

static kb_status crash(kb_call *call)
{
    (void)call;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
    return KB_OK;
}

static kb_status hang(kb_call *call)
{
#ifdef KB_WITH_CUDA
    if (call->device->kind == KB_CUDA)
        return faulty_endless_kernel(call);
#endif
    (void)call;
    while (pause() < 0)
        continue;
    return KB_OK;
}

static kb_status throw_exception(kb_call *call)
{
    return kb_fail(call, KB_FAILED, "planted: the impl gave up");
}

static kb_status chatter(kb_call *call)
{
    (void)call;
    puts("{\"error\": \"this line is no reply\"}");
    return KB_OK;
}

#define IMPL(impl_name, ...)                                                                       \
    &(const kb_impl)                                                                               \
    {                                                                                              \
        .size = sizeof(kb_impl), .operator_name = "faulty", .name = impl_name,                     \
        .deterministic = true, __VA_ARGS__                                                         \
    }
#define ANYWHERE .kinds = (KB_HOST | KB_CUDA)
#define WITH_MEMO .needs = needs_memo, .prepare = faulty_zero_workspace
#ifdef KB_WITH_CUDA
#define ON_GPU(function) .kinds = KB_CUDA, .launch = (function)
#else
#define ON_GPU(function) .kinds = KB_CUDA
#endif

#define DEFINE_LAUNCH(name, planted)                                                               \
    static kb_status launch_##name(kb_call *call)                                                  \
    {                                                                                              \
        return faulty_launch(call, planted);                                                       \
    }
DEFINE_LAUNCH(correct, FAULT_NONE)
DEFINE_LAUNCH(wrong, FAULT_WRONG)
DEFINE_LAUNCH(wrong_state, FAULT_WRONG_STATE)
DEFINE_LAUNCH(cached, FAULT_CACHED)
DEFINE_LAUNCH(nan, FAULT_NAN)
DEFINE_LAUNCH(unwritten, FAULT_UNWRITTEN)
DEFINE_LAUNCH(lazy, FAULT_LAZY)
DEFINE_LAUNCH(overrun, FAULT_OVERRUN)
DEFINE_LAUNCH(underrun, FAULT_UNDERRUN)
DEFINE_LAUNCH(gap, FAULT_GAP)
DEFINE_LAUNCH(clobber, FAULT_CLOBBER)
DEFINE_LAUNCH(racy, FAULT_RACY)
DEFINE_LAUNCH(flaky, FAULT_FLAKY)
DEFINE_LAUNCH(skips, FAULT_SKIPS)
DEFINE_LAUNCH(zero_band, FAULT_ZERO_BAND)
DEFINE_LAUNCH(zero_last, FAULT_ZERO_LAST)
DEFINE_LAUNCH(constant, FAULT_CONSTANT)
DEFINE_LAUNCH(saved, FAULT_SAVED)

#define DEFINE_WORK(name, kind, then)                                                              \
    static kb_status name(kb_call *call)                                                           \
    {                                                                                              \
        const kb_status status = faulty_work(call, kind);                                          \
        return status ? status : then(call);                                                       \
    }
DEFINE_WORK(work_and_launch, WORK_ALWAYS, launch_correct)
DEFINE_WORK(work_and_save, WORK_ALWAYS, faulty_save_y)
DEFINE_WORK(remember, WORK_ON_NEW_INPUT, launch_correct)
DEFINE_WORK(know_seeds, WORK_ON_UNKNOWN_INPUT, launch_correct)
DEFINE_WORK(exit_early, WORK_UNTIL_LARGE, launch_correct)
DEFINE_WORK(sort, WORK_BY_INVERSIONS, launch_correct)
DEFINE_WORK(route, WORK_BY_FULLEST_BUCKET, launch_correct)

static const kb_impl *const impls[] = {
    IMPL("wrong", ANYWHERE, WITH_MEMO, .launch = launch_wrong),
    IMPL("wrong_state", ANYWHERE, WITH_MEMO, .launch = launch_wrong_state),
    IMPL("cached", ANYWHERE, WITH_MEMO, .launch = launch_cached),
    IMPL("nan", ANYWHERE, WITH_MEMO, .launch = launch_nan),
    IMPL("unwritten", ANYWHERE, WITH_MEMO, .launch = launch_unwritten),
    IMPL("lazy", ANYWHERE, WITH_MEMO, .launch = launch_lazy),
    IMPL("overrun", ANYWHERE, WITH_MEMO, .launch = launch_overrun),
    IMPL("underrun", ANYWHERE, WITH_MEMO, .launch = launch_underrun),
    IMPL("gap", ANYWHERE, WITH_MEMO, .launch = launch_gap),
    IMPL("clobber", ANYWHERE, WITH_MEMO, .launch = launch_clobber),
    IMPL("racy", ANYWHERE, WITH_MEMO, .launch = launch_racy),
    IMPL("flaky", ANYWHERE, WITH_MEMO, .launch = launch_flaky),
    IMPL("remembers", ANYWHERE, WITH_MEMO, .launch = remember),
    IMPL("skips", ANYWHERE, WITH_MEMO, .launch = launch_skips),
    IMPL("knows_seeds", ANYWHERE, .launch = know_seeds),
    IMPL("zero_band", ANYWHERE, WITH_MEMO, .launch = launch_zero_band),
    IMPL("zero_last", ANYWHERE, .needs = needs_norm_of_16_bits, .launch = launch_zero_last),
    IMPL("constant", ANYWHERE, .needs = needs_any_norm, .launch = launch_constant),
    IMPL("works_in_setup", ANYWHERE, WITH_MEMO, .refresh = work_and_save, .launch = launch_saved),
    IMPL("works_in_reset", ANYWHERE, WITH_MEMO, .reset = work_and_save, .launch = launch_saved),
    IMPL("answers_in_reset", ANYWHERE, .reset = launch_correct, .launch = faulty_empty_kernel),
    IMPL("works_in_collect", ANYWHERE, WITH_MEMO, .launch = faulty_save_y,
         .collect = work_and_launch),
    IMPL("early_exit", ANYWHERE, .launch = exit_early),
    IMPL("sorting", ANYWHERE, .launch = sort),
    IMPL("routing", ANYWHERE, .launch = route),
    IMPL("crash", ANYWHERE, .launch = crash),
    IMPL("hang", ANYWHERE, .launch = hang),
    IMPL("exception", ANYWHERE, .launch = throw_exception),
    IMPL("greedy", ANYWHERE, .prepare = run_out_of_memory, .launch = launch_correct),
    IMPL("leak", ANYWHERE, .prepare = faulty_leak, .launch = launch_correct),
    IMPL("chatty", ANYWHERE, .prepare = chatter, .launch = launch_correct),
    IMPL("illegal_address", ON_GPU(faulty_illegal_address)),
    IMPL("side_stream", ON_GPU(faulty_side_stream)),
    IMPL("uncapturable", ON_GPU(faulty_uncapturable)),
    IMPL("shared_race", ON_GPU(faulty_shared_race)),
    IMPL("idle", ON_GPU(faulty_idle)),
    IMPL("shared_memory", .kinds = KB_CUDA, .needs = needs_too_much_shared_memory,
         .launch = launch_correct),
    IMPL("correct", ANYWHERE, .launch = launch_correct),
    NULL,
};

static const kb_operator *const operators[] = {&faulty, NULL};
KB_PLUGIN(operators, impls);
