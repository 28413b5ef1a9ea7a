/* arguments.cuh: what each of this operator's kernels is given. */
#ifndef GDN_PREFILL_ARGUMENTS_CUH
#define GDN_PREFILL_ARGUMENTS_CUH

#include "gdn_prefill_channelwise.h"

struct prefill_args {
    const float *q, *k, *v, *decay, *beta, *s0;
    float *out, *s1;
    void *workspace;
    prefill_shape shape;
};

inline prefill_args prefill_args_of(const kb_call *call)
{
    const auto data = [&](int tensor) { return static_cast<float *>(call->tensors[tensor].data); };
    return {data(Q),  data(K),   data(V),  data(DECAY),     data(BETA),
            data(S0), data(OUT), data(S1), call->workspace, prefill_shape_of(call)};
}

#endif
