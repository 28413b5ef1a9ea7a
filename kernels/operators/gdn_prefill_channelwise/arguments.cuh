/* arguments.cuh: what each of this operator's kernels is given. T is the type that `dtype` names:
 * float or bf16. */
#ifndef GDN_PREFILL_ARGUMENTS_CUH
#define GDN_PREFILL_ARGUMENTS_CUH

#include <cuda_bf16.h>

#include <type_traits>

#include "gdn_prefill_channelwise.h"

using bf16 = __nv_bfloat16;

template <typename T> struct prefill_args {
    const T *q, *k, *v;
    const float *decay;
    const T *beta;
    const float *s0;
    T *out;
    float *s1;
    void *workspace;
    prefill_shape shape;
};

template <typename T> prefill_args<T> prefill_args_of(const kb_call *call)
{
    const auto typed = [&](int tensor) { return static_cast<T *>(call->tensors[tensor].data); };
    const auto fp32 = [&](int tensor) { return static_cast<float *>(call->tensors[tensor].data); };
    return {typed(Q), typed(K),   typed(V), fp32(DECAY),     typed(BETA),
            fp32(S0), typed(OUT), fp32(S1), call->workspace, prefill_shape_of(call)};
}

#endif
