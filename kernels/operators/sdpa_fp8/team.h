/* team.h: lets math.c spread one row over a CTA on a GPU, and run serially on the host. With one
 * thread per row, a long row would take seconds.
 *
 * A team is a warp on a GPU and one thread on the host. Each of its LANES lanes takes every
 * LANES-th channel of a head. */
#ifndef SDPA_FP8_TEAM_H
#define SDPA_FP8_TEAM_H

#include "kbench_math.h"

#ifdef __CUDA_ARCH__
#define LANES 32
#define LANE ((int)threadIdx.x)
#else
#define LANES 1
#define LANE 0
#endif

KB_FUNCTION kb_real team_sum(kb_real value)
{
#ifdef __CUDA_ARCH__
    for (int distance = 1; distance < LANES; distance *= 2)
        value += __shfl_xor_sync(0xFFFFFFFFU, value, distance);
#endif
    return value;
}

/* An atomic max on a scalar output. Non-negative floats order as their bits do, so an integer
 * atomicMax works. */
KB_FUNCTION void raise_to(const kb_view *scalar, double value)
{
    if (scalar->end == scalar->first || value <= kb_load(scalar, 0))
        return;
#ifdef __CUDA_ARCH__
    if (scalar->dtype == KB_F64)
        atomicMax((long long *)scalar->data, __double_as_longlong(value));
    else
        atomicMax((int *)scalar->data, __float_as_int((float)value));
#else
    kb_store(scalar, 0, value);
#endif
}

#endif
