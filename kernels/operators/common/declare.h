/* declare.h: what the operator.c of every built-in operator needs. */
#ifndef KB_COMMON_DECLARE_H
#define KB_COMMON_DECLARE_H

#include "kbench.h"

/* For the `launch` of an impl that lives in .cu files. A build without CUDA still lists the impl,
 * so that suites which name it stay valid. */
#ifdef KB_WITH_CUDA
#define IF_CUDA(function) function
#else
#define IF_CUDA(function) NULL
#endif

/* The `choices` of a param. */
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The tolerance of an output that is computed in fp32 and rounded once to bf16 or fp16. With u the
 * unit roundoff, an element may be off by 2u and the norm by 1.1u, over twice the average cost of
 * rounding. `atol` covers elements whose terms cancel, so scale it with the size of those terms. */
static inline kb_tolerance rounded_once(kb_dtype dtype, double atol)
{
    const double rounding = dtype == KB_BF16 ? 0x1p-8 : 0x1p-11;
    return (kb_tolerance){.rtol = 2 * rounding, .atol = atol, .norm = 1.1 * rounding};
}

#endif
