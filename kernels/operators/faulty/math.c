/* The arithmetic of `faulty`, with the faults that can be planted in it. */
#include <stdlib.h>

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
    case FAULT_RACY: /* The last bit, as when the order of a sum is left to chance. */
        *launches = 1 - *launches;
        return victim ? y + *launches * fmaxf(1, fabsf((float)y)) * 0x1p-23F : y;
    default:
        return y;
    }
}

KB_FUNCTION bool skips_store(const faulty_args *a, int64_t i)
{
    /* `lazy` is right on its first launches, and then relies on what they left behind. */
    if (a->planted == FAULT_LAZY)
        return ++a->memo[2 * i] > 3;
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

static kb_status run(kb_call *call, fault planted)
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
    static void *volatile kept; /* The runner is to find this, and not LeakSanitizer. */
    kept = malloc(bytes);
    if (!kept)
        return kb_fail(call, KB_OUT_OF_MEMORY, "nothing left to leak");
    memset(kept, 1, bytes); /* Untouched pages would cost nothing. */
    return KB_OK;
}
#endif
