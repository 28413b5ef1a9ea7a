/* The arithmetic of `faulty`, with the faults that can be planted in it. */
#include <stdlib.h>
#include <time.h>

#include "faulty/faulty.h"
#include "kbench_math.h"

typedef struct {
    kb_view x, total, new_total, y;
    float *memo;
    int64_t n;
    fault planted;
} faulty_args;

KB_FUNCTION kb_real with_wrong_value(const faulty_args *a, int64_t i, kb_real y)
{
    const bool victim = i == a->n / 2;
    float *launches = &a->memo[2 * i], *saved = launches + 1;
    switch (a->planted) {
    case FAULT_WRONG:
        return victim ? y + (kb_real)0.01 : y;
    case FAULT_NAN:
        return victim ? NAN : y;
    case FAULT_CACHED:
        *saved = *launches == 0 ? (float)y : *saved;
        *launches = 1;
        return *saved;
    case FAULT_RACY: /* Changes the last bit between launches, as an unordered sum does. */
        *launches = 1 - *launches;
        return victim ? y + *launches * fmaxf(1, fabsf((float)y)) * 0x1p-23F : y;
    case FAULT_FLAKY: /* As a race: one element, in one launch of 16. */
        return victim && (int)++*launches % 16 == 6 ? y + (kb_real)0.01 : y;
    case FAULT_ZERO_BAND: /* Zeroes 5%, placed so that 32 evenly spaced probes miss them. */
        return i * 31 * 20 / a->n % 20 == 10 ? 0 : y;
    case FAULT_ZERO_LAST:
        return i == a->n - 1 ? 0 : y;
    case FAULT_CONSTANT:
        return 1;
    case FAULT_SAVED:
        return *saved;
    default:
        return y;
    }
}

KB_FUNCTION bool skips_store(const faulty_args *a, int64_t i)
{
    /* `lazy` writes y in its first three launches, and then relies on what they left behind. */
    if (a->planted == FAULT_LAZY)
        return ++a->memo[2 * i] > 3;
    if (a->planted == FAULT_SKIPS)
        return (int)a->memo[2 * i]++ % 10 != 0;
    return a->planted == FAULT_UNWRITTEN && i == a->n - 1;
}

KB_FUNCTION void stray(const faulty_args *a)
{
    if (a->planted == FAULT_OVERRUN)
        ((float *)a->y.data)[a->n] = 0;
    if (a->planted == FAULT_UNDERRUN)
        ((float *)a->y.data)[-1] = 0;
    if (a->planted == FAULT_GAP)
        ((float *)a->total.data)[1] = 0;
    if (a->planted == FAULT_CLOBBER)
        ((float *)a->x.data)[0] = 0;
}

KB_FUNCTION void element(const faulty_args *a, int64_t i)
{
    const kb_real x = kb_load(&a->x, i), y = 2 * x + 1;
    kb_store(&a->new_total, i,
             kb_load(&a->total, i) + (a->planted == FAULT_WRONG_STATE ? 2 * x : x));
    if (!skips_store(a, i))
        kb_store(&a->y, i, a->planted == FAULT_NONE ? y : with_wrong_value(a, i, y));
    if (i == 0)
        stray(a);
}

KB_DEFINE_LOOP(faulty_elements, faulty_args, element)

static faulty_args args_of(const kb_call *call, fault planted)
{
    const faulty_args args = {
        .x = kb_reader(call, FAULTY_X),
        .total = kb_reader(call, FAULTY_TOTAL),
        .new_total = kb_writer(call, FAULTY_TOTAL),
        .y = kb_writer(call, FAULTY_Y),
        .memo = (float *)call->workspace,
        .n = call->params[FAULTY_N].integer,
        .planted = planted,
    };
    return args;
}

static kb_status run(kb_call *call, fault planted)
{
    const faulty_args args = args_of(call, planted);
    return faulty_elements(call, &args, kb_units(call, args.n, 1));
}

#ifdef KB_REFERENCE
kb_status faulty_reference(kb_call *call)
{
    return run(call, FAULT_NONE);
}
#else
kb_status faulty_launch(kb_call *call, fault planted)
{
    return run(call, planted);
}

KB_FUNCTION void save_y(const faulty_args *a, int64_t i)
{
    a->memo[2 * i + 1] = 2 * kb_load(&a->x, i) + 1;
}

KB_DEFINE_LOOP(faulty_saved_elements, faulty_args, save_y)

kb_status faulty_save_y(kb_call *call)
{
    const faulty_args args = args_of(call, FAULT_NONE);
    return faulty_saved_elements(call, &args, kb_units(call, args.n, 1));
}

KB_FUNCTION void nothing(const faulty_args *a, int64_t i)
{
    (void)a, (void)i;
}

KB_DEFINE_LOOP(faulty_nothing, faulty_args, nothing)

kb_status faulty_empty_kernel(kb_call *call)
{
    const faulty_args args = args_of(call, FAULT_NONE);
    return faulty_nothing(call, &args, kb_units(call, 1, 1));
}

typedef struct {
    kb_view x;
    float *last_input;
    work_kind kind;
    float ns;
} work_args;

KB_FUNCTION int64_t now_ns(void)
{
    int64_t ns;
#ifdef __CUDA_ARCH__
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
#else
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    ns = (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
#endif
    return ns;
}

/* The work relative to a typical input's, for a linear search, an insertion sort, or the busiest
 * expert of a router. */
KB_FUNCTION float data_dependent_work(const work_args *a)
{
    enum { SEEN = 16, EXPERTS = 4 };
    int first_large = SEEN, inversions = 0, loads[EXPERTS] = {0}, fullest = 0;
    for (int i = (int)(a->x.end < SEEN ? a->x.end : SEEN) - 1; i >= 0; i--) {
        const float x = kb_load(&a->x, i);
        const int load = ++loads[(int)(fabsf(x) * 1000) % EXPERTS];
        fullest = load > fullest ? load : fullest;
        first_large = x > 1 ? i : first_large;
        for (int j = 0; j < i; j++)
            inversions += kb_load(&a->x, j) > x;
    }
    return a->kind == WORK_UNTIL_LARGE     ? (float)first_large / 4
           : a->kind == WORK_BY_INVERSIONS ? (float)inversions / 60
                                           : (float)fullest / 6;
}

KB_FUNCTION void work(const work_args *a, int64_t unit)
{
    const int64_t start_ns = now_ns();
    const float first = kb_load(&a->x, unit);
    float share = 1;
    if (a->kind == WORK_ON_NEW_INPUT) {
        share = first != *a->last_input;
        *a->last_input = first;
    } else if (a->kind == WORK_ON_UNKNOWN_INPUT) {
        share = fabs(first - kb_random_normal(kb_random_bits(1, FAULTY_X), 0)) > 1e-6;
    } else if (a->kind != WORK_ALWAYS) {
        share = data_dependent_work(a);
    }
    while (now_ns() - start_ns < (int64_t)(share * a->ns))
        continue;
}

KB_DEFINE_LOOP(faulty_wait, work_args, work)

kb_status faulty_work(kb_call *call, work_kind kind)
{
    const work_args args = {kb_reader(call, FAULTY_X), (float *)call->workspace, kind,
                            call->device->kind == KB_CUDA ? FAULTY_GPU_WORK_NS
                                                          : FAULTY_HOST_WORK_NS};
    return faulty_wait(call, &args, kb_units(call, 1, 1));
}

kb_status faulty_zero_workspace(kb_call *call)
{
    const size_t bytes = 2 * sizeof(float) * (size_t)call->params[FAULTY_N].integer;
#ifdef __CUDACC__
    if (call->device->kind == KB_CUDA)
        return kb_cuda_status(
            call, cudaMemsetAsync(call->workspace, 0, bytes, (cudaStream_t)call->stream));
#endif
    memset(call->workspace, 0, bytes);
    return KB_OK;
}

kb_status faulty_leak(kb_call *call)
{
    const size_t bytes = (size_t)64 << 20;
#ifdef __CUDACC__
    if (call->device->kind == KB_CUDA)
        return kb_cuda_status(call, cudaMalloc(&call->state, bytes));
#endif
    static void *volatile kept; /* Reachable, so the runner reports it and not LeakSanitizer. */
    kept = malloc(bytes);
    if (!kept)
        return kb_fail(call, KB_OUT_OF_MEMORY, "nothing left to leak");
    memset(kept, 1, bytes); /* Untouched pages would cost nothing. */
    return KB_OK;
}
#endif
