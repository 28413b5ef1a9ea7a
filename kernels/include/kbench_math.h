/* kbench_math.h: optional helpers for writing an operator's math once, in plain C.
 *
 * Compile such a file twice. With -DKB_REFERENCE, kb_real is double and KB_MATH(name) is
 * name_reference; without, they are float and name_simple. Compiled by nvcc (-x cu) it runs on the
 * host and the GPU, and compiled by cc on the host alone. Tensors are addressed by their row-major
 * element number, whatever their dtype and strides. The math must not read back what it stored. */
#ifndef KBENCH_MATH_H
#define KBENCH_MATH_H

#include <math.h>
#include <string.h>

#include "kbench.h"

#ifdef __CUDACC__
#include <cuda_runtime.h>
#define KB_FUNCTION static inline __host__ __device__
#else
#define KB_FUNCTION static inline
#endif

#ifdef KB_REFERENCE
typedef double kb_real;
#define KB_MATH(name) name##_reference
#define KB_LIBM(name) name
#else
typedef float kb_real;
#define KB_MATH(name) name##_simple
#define KB_LIBM(name) name##f
#endif

#define kb_exp KB_LIBM(exp)
#define kb_log KB_LIBM(log)
#define kb_log1p KB_LIBM(log1p)
#define kb_sqrt KB_LIBM(sqrt)

/* Narrow floats. All but e4m3 keep their top exponent for infinities and NaN; e4m3 has a single
 * NaN pattern, and saturates. */

KB_FUNCTION double kb_power_of_two(int exponent)
{
    const uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

KB_FUNCTION double kb_widen(uint32_t bits, int exponent_bits, int fraction_bits)
{
    const int top = (1 << exponent_bits) - 1, one = 1 << fraction_bits;
    const int exponent = (int)(bits >> fraction_bits) & top, fraction = (int)bits & (one - 1);
    double value = (exponent ? one + fraction : 2 * fraction) *
                   kb_power_of_two(exponent - top / 2 - fraction_bits);
    if (exponent == top && (exponent_bits != 4 || fraction == one - 1))
        value = fraction ? NAN : INFINITY;
    return bits >> (exponent_bits + fraction_bits) ? -value : value;
}

/* Rounds to nearest, ties to even. */
KB_FUNCTION uint32_t kb_narrow(double value, int exponent_bits, int fraction_bits)
{
    const int top = (1 << exponent_bits) - 1, bias = top / 2;
    const uint32_t all_ones = (1U << (exponent_bits + fraction_bits)) - 1;
    const uint32_t ceiling = exponent_bits == 4 ? all_ones - 1 : (uint32_t)top << fraction_bits;
    if (value != value)
        return all_ones;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint32_t sign = (uint32_t)(bits >> 63) << (exponent_bits + fraction_bits);
    int exponent = (int)(bits >> 52 & 0x7FF) - 1023;
    if (exponent > bias + 1)
        return sign | ceiling;
    if (exponent < 1 - bias)
        exponent = 1 - bias;
    /* A fraction that rounds up to 2 carries into the exponent by itself. */
    const uint32_t steps = (uint32_t)rint(fabs(value) * kb_power_of_two(fraction_bits - exponent));
    const uint32_t magnitude = ((uint32_t)(exponent + bias - 1) << fraction_bits) + steps;
    return sign | (magnitude < ceiling ? magnitude : ceiling);
}

KB_FUNCTION double kb_load_at(const void *data, kb_dtype dtype, int64_t offset)
{
    switch (dtype) {
    case KB_F32:
        return ((const float *)data)[offset];
    case KB_F64:
        return ((const double *)data)[offset];
    case KB_F16:
        return kb_widen(((const uint16_t *)data)[offset], 5, 10);
    case KB_BF16: {
        const uint32_t bits = (uint32_t)((const uint16_t *)data)[offset] << 16;
        float value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    case KB_E4M3:
        return kb_widen(((const uint8_t *)data)[offset], 4, 3);
    case KB_E5M2:
        return kb_widen(((const uint8_t *)data)[offset], 5, 2);
    case KB_I8:
        return ((const int8_t *)data)[offset];
    case KB_U8:
        return ((const uint8_t *)data)[offset];
    case KB_I16:
        return ((const int16_t *)data)[offset];
    case KB_I32:
        return ((const int32_t *)data)[offset];
    default:
        return (double)((const int64_t *)data)[offset];
    }
}

KB_FUNCTION void kb_store_at(void *data, kb_dtype dtype, int64_t offset, double value)
{
    switch (dtype) {
    case KB_F32:
        ((float *)data)[offset] = (float)value;
        break;
    case KB_F64:
        ((double *)data)[offset] = value;
        break;
    case KB_F16:
        ((uint16_t *)data)[offset] = (uint16_t)kb_narrow(value, 5, 10);
        break;
    case KB_BF16:
        ((uint16_t *)data)[offset] = (uint16_t)kb_narrow(value, 8, 7);
        break;
    case KB_E4M3:
        ((uint8_t *)data)[offset] = (uint8_t)kb_narrow(value, 4, 3);
        break;
    case KB_E5M2:
        ((uint8_t *)data)[offset] = (uint8_t)kb_narrow(value, 5, 2);
        break;
    case KB_I8:
    case KB_U8:
        ((uint8_t *)data)[offset] = (uint8_t)(int64_t)floor(value);
        break;
    case KB_I16:
        ((int16_t *)data)[offset] = (int16_t)(int64_t)floor(value);
        break;
    case KB_I32:
        ((int32_t *)data)[offset] = (int32_t)(int64_t)floor(value);
        break;
    default:
        ((int64_t *)data)[offset] = (int64_t)floor(value);
    }
}

/* Views: a tensor, or the window on it that the reference fills, small enough to pass by value. */

typedef struct {
    void *data;
    kb_dtype dtype;
    int32_t strided_rank; /* 0 where the element number is the offset */
    int64_t first, end;   /* stores outside these element numbers are dropped */
    int64_t shape[KB_MAX_RANK], strides[KB_MAX_RANK];
} kb_view;

static inline kb_view kb_view_of(const kb_tensor *tensor)
{
    kb_view view;
    memset(&view, 0, sizeof view);
    view.data = tensor->data;
    view.dtype = tensor->dtype;
    view.end = tensor->role == KB_ABSENT ? 0 : kb_element_count(tensor);
    /* Trailing dimensions that are dense fold into one, which spares kb_offset() divisions. */
    int rank = tensor->rank;
    int64_t dense = 1;
    while (rank > 0 && (tensor->strides[rank - 1] == dense || tensor->shape[rank - 1] == 1))
        dense *= tensor->shape[--rank];
    memcpy(view.shape, tensor->shape, sizeof view.shape);
    memcpy(view.strides, tensor->strides, sizeof view.strides);
    view.strided_rank = rank;
    if (rank > 0 && rank < tensor->rank) {
        view.shape[rank] = dense;
        view.strides[rank] = 1;
        view.strided_rank++;
    }
    return view;
}

static inline kb_view kb_reader(const kb_call *call, int tensor)
{
    return kb_view_of(&call->tensors[tensor]);
}

/* The tensor itself for an impl. For the reference, the window, or nothing if it is another's. */
static inline kb_view kb_writer(const kb_call *call, int tensor)
{
    kb_view view = kb_reader(call, tensor);
    const kb_window *window = call->window;
    if (window) {
        view.data = window->values;
        view.dtype = KB_F64;
        view.strided_rank = 0;
        view.first = window->first_element;
        view.end = view.first + (window->tensor == tensor ? window->element_count : 0);
    }
    return view;
}

KB_FUNCTION int64_t kb_offset(const kb_view *view, int64_t element)
{
    if (view->strided_rank == 0)
        return element - view->first;
    int64_t offset = 0;
    for (int dim = view->strided_rank - 1; dim > 0; dim--) {
        offset += element % view->shape[dim] * view->strides[dim];
        element /= view->shape[dim];
    }
    return offset + element * view->strides[0];
}

KB_FUNCTION kb_real kb_load(const kb_view *view, int64_t element)
{
    return (kb_real)kb_load_at(view->data, view->dtype, kb_offset(view, element));
}

KB_FUNCTION void kb_store(const kb_view *view, int64_t element, double value)
{
    if (element >= view->first && element < view->end)
        kb_store_at(view->data, view->dtype, kb_offset(view, element), value);
}

/* Random numbers that depend only on a seed and a counter (the finaliser of SplitMix64). */

KB_FUNCTION uint64_t kb_random_bits(uint64_t seed, uint64_t counter)
{
    uint64_t bits = seed + (counter + 1) * 0x9E3779B97F4A7C15ULL;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL;
    return bits ^ bits >> 31;
}

KB_FUNCTION double kb_random_uniform(uint64_t seed, uint64_t counter)
{
    return (double)(kb_random_bits(seed, counter) >> 11) * 0x1p-53;
}

KB_FUNCTION double kb_random_normal(uint64_t seed, uint64_t counter)
{
    const uint64_t bits = kb_random_bits(seed, counter);
    const float radius = sqrtf(-2 * logf((float)((bits >> 40) + 1) * 0x1p-24F));
    return radius * cosf((float)(bits & 0xFFFFFF) * (6.28318530718F * 0x1p-24F));
}

/* Loops. KB_DEFINE_LOOP(name, args_type, body) defines
 *     kb_status name(kb_call *call, const args_type *args, kb_range units)
 * which runs the KB_FUNCTION body(args, unit) for each unit, in any order, on the call's device. */

typedef struct {
    int64_t first, count;
} kb_range;

/* The units of the slices that are wanted: the window's, or all `slices` for an impl. */
static inline kb_range kb_units(const kb_call *call, int64_t slices, int64_t units_per_slice)
{
    const kb_window *window = call->window;
    const kb_range units = {(window ? window->first_slice : 0) * units_per_slice,
                            (window ? window->slice_count : slices) * units_per_slice};
    return units;
}

#ifdef __CUDACC__
/* What a CUDA call's result, or cudaGetLastError() after a launch, means to the runner. */
static inline kb_status kb_cuda_status(kb_call *call, cudaError_t error)
{
    if (error == cudaSuccess)
        return KB_OK;
    const kb_status status = error == cudaErrorMemoryAllocation         ? KB_OUT_OF_MEMORY
                             : error == cudaErrorNoKernelImageForDevice ? KB_UNSUPPORTED
                                                                        : KB_FAILED;
    return kb_fail(call, status, "%s: %s", cudaGetErrorName(error), cudaGetErrorString(error));
}

#define KB_DEFINE_GPU_LOOP_(name, args_type, body)                                                 \
    static __global__ void name##_thread_per_unit(const __grid_constant__ args_type args,          \
                                                  kb_range units)                                  \
    {                                                                                              \
        const int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;                          \
        if (i < units.count)                                                                       \
            body(&args, units.first + i);                                                          \
    }                                                                                              \
    static kb_status name##_on_gpu(kb_call *call, const args_type *args, kb_range units)           \
    {                                                                                              \
        const unsigned blocks = (unsigned)((units.count + 127) / 128);                             \
        name##_thread_per_unit<<<blocks, 128, 0, (cudaStream_t)call->stream>>>(*args, units);      \
        return kb_cuda_status(call, cudaGetLastError());                                           \
    }
#else
#define KB_DEFINE_GPU_LOOP_(name, args_type, body)                                                 \
    static kb_status name##_on_gpu(kb_call *call, const args_type *args, kb_range units)           \
    {                                                                                              \
        (void)args, (void)units;                                                                   \
        return kb_fail(call, KB_UNSUPPORTED, "it was built without CUDA");                         \
    }
#endif

#define KB_DEFINE_LOOP(name, args_type, body)                                                      \
    KB_DEFINE_GPU_LOOP_(name, args_type, body)                                                     \
    static kb_status name(kb_call *call, const args_type *args, kb_range units)                    \
    {                                                                                              \
        if (call->device->kind == KB_CUDA && units.count > 0)                                      \
            return name##_on_gpu(call, args, units);                                               \
        for (int64_t i = 0; i < units.count; i++)                                                  \
            body(args, units.first + i);                                                           \
        return KB_OK;                                                                              \
    }

#endif
