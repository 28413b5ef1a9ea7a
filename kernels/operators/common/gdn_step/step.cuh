/* step.cuh: the arguments and the per-head arithmetic that the tuned GDN kernels share.
 *
 * Written naively, a step is three dependent reductions: the lengths of q and k, then k·S, then q·S
 * of the new state. Here q and k stay unnormalised and the output comes from the old state,
 *     q·(alpha*S + k*r) = alpha*(q·S) + (q·k)*r,
 * so no reduction has to wait for another. */
#ifndef GDN_STEP_CUH
#define GDN_STEP_CUH

#include "common/gdn_step/step.h"
#include "common/lanes.cuh"
#include "common/prefetch.cuh"
#include "common/vectors.cuh"
#include "kbench_math.h"

static_assert(GDN_TUNED_MULTIPLE == VECTOR);

template <typename T> struct step_args {
    float *state;
    int64_t state_stride;
    int32_t h, hv, dk, dv;
    uint32_t group_reciprocal; /* 2^31 / (hv/h), rounded up: avoids a division before the loads */
    float scale;
    const T *q, *k, *v, *a, *b;
    const float *a_log, *dt_bias;
    T *out;
    bool l2norm;
    int32_t rows_ahead; /* see prefetch_later_row() */
};

/* The dk and dv of common models. This size gets kernels without bounds checks. */
constexpr int USUAL_SIZE = 128;

inline bool has_usual_size(const gdn_shape &shape)
{
    return shape.dk == USUAL_SIZE && shape.dv == USUAL_SIZE;
}

/* The prefetch distance in batch rows that puts the prefetch `bytes` ahead, or 0 for no prefetch.
 * On an H200 prefetching costs a microsecond, which pays off only for a state over twice L2's
 * size. */
inline int32_t rows_to_prefetch(const kb_call *call, const gdn_shape &shape, int64_t bytes)
{
    const int64_t row_bytes = int64_t(sizeof(float)) * shape.hv * shape.dk * shape.dv;
    const int64_t state_bytes = shape.batch * row_bytes;
    if (!has_l2_prefetch(call->device) || state_bytes <= 2 * call->device->l2_bytes)
        return 0;
    return int32_t(bytes / row_bytes);
}

template <typename T> step_args<T> step_args_of(const kb_call *call, int32_t rows_ahead)
{
    const gdn_shape shape = gdn_shape_of(call);
    const kb_tensor *tensors = call->tensors;
    const uint32_t group = shape.hv / shape.h;
    return {.state = static_cast<float *>(tensors[STATE].data),
            .state_stride = shape.state_stride,
            .h = shape.h,
            .hv = shape.hv,
            .dk = shape.dk,
            .dv = shape.dv,
            .group_reciprocal = ((1U << 31) + group - 1) / group,
            .scale = float(shape.scale),
            .q = static_cast<const T *>(tensors[Q].data),
            .k = static_cast<const T *>(tensors[K].data),
            .v = static_cast<const T *>(tensors[V].data),
            .a = static_cast<const T *>(tensors[A].data),
            .b = static_cast<const T *>(tensors[B].data),
            .a_log = static_cast<const float *>(tensors[A_LOG].data),
            .dt_bias = static_cast<const float *>(tensors[DT_BIAS].data),
            .out = static_cast<T *>(tensors[OUT].data),
            .l2norm = shape.l2norm,
            .rows_ahead = rows_ahead};
}

/* Launches `kernel` with one CTA for each `tile_dv` value indices of each head. */
template <typename T>
kb_status launch_step(kb_call *call, void (*kernel)(step_args<T>), int threads, int tile_dv,
                      int32_t rows_ahead)
{
    const gdn_shape shape = gdn_shape_of(call);
    const dim3 grid((shape.dv + tile_dv - 1) / tile_dv, shape.hv, shape.batch);
    const step_args<T> args = step_args_of<T>(call, rows_ahead);
    kernel<<<grid, threads, 0, cudaStream_t(call->stream)>>>(args);
    return kb_cuda_status(call, cudaGetLastError());
}

/* A head's sizes. SIZE is dk and dv if both are known at compile time, and 0 otherwise. */
template <int SIZE> struct head_sizes {
    int dk, dv;

    template <typename T>
    __device__ explicit head_sizes(const step_args<T> &args)
        : dk(SIZE ? SIZE : args.dk), dv(SIZE ? SIZE : args.dv)
    {
    }
    __device__ bool has_key(int c) const
    {
        return SIZE || c < dk;
    }
    __device__ bool has_value(int d) const
    {
        return SIZE || d < dv;
    }
};

/* The offset of a CTA's head in each tensor. The grid is (tiles of dv, hv, batch). */
struct head_offsets {
    int64_t state, key, gate, value;
};

/* `row` is the token's index over all sequences, and `slot` is the index of its state. */
template <typename T, int SIZE>
__device__ __forceinline__ head_offsets locate_head(const step_args<T> &args, head_sizes<SIZE> size,
                                                    uint32_t row, uint32_t slot)
{
    const uint32_t head = blockIdx.y;
    const uint32_t key_head = __umulhi(2 * head, args.group_reciprocal);
    const uint32_t gate = row * args.hv + head;
    return {.state = slot * args.state_stride + int64_t(head) * (size.dk * size.dv),
            .key = int64_t(row * args.h + key_head) * size.dk,
            .gate = gate,
            .value = int64_t(gate) * size.dv};
}

/* Prefetches into L2 the FLOATS contiguous floats that match this CTA's tile in a later batch row.
 * DRAM then sees long reads in address order, which continue while the CTAs do arithmetic. */
template <int FLOATS, typename T>
__device__ __forceinline__ void prefetch_later_row(const step_args<T> &args, head_offsets at)
{
    if (threadIdx.x == 0 && blockIdx.z + args.rows_ahead < gridDim.z)
        prefetch_to_l2(args.state + at.state + args.rows_ahead * args.state_stride +
                           blockIdx.x * FLOATS,
                       FLOATS * sizeof(float));
}

template <typename T> struct gate_inputs {
    T a, b;
    float a_log, dt_bias;
};

template <typename T>
__device__ __forceinline__ gate_inputs<T> load_gates(const step_args<T> &args, head_offsets at)
{
    return {args.a[at.gate], args.b[at.gate], args.a_log[blockIdx.y], args.dt_bias[blockIdx.y]};
}

/* max(x, 0) + log(1 + e) with e = exp(-|x|), which cannot overflow. The logarithm is the series of
 * 2*atanh(e / (2 + e)), accurate to 2e-8. The built-ins do not suit: log1pf() branches, and
 * __logf() has an absolute error that exp(a_log) would magnify. */
__device__ __forceinline__ float softplus(float x)
{
    const float e = __expf(-fabsf(x)), z = __fdividef(e, 2 + e);
    float series = 2.0F / 13;
#pragma unroll
    for (int power = 11; power > 0; power -= 2)
        series = series * (z * z) + 2.0F / float(power);
    return fmaxf(x, 0) + z * series;
}

/* A thread's part of the head's q and k. Elements past dk are zero. */
template <typename T, int VECTORS> struct key_part {
    packed<T> q[VECTORS], k[VECTORS];
};

template <int VECTORS, int STEP, typename T, int SIZE>
__device__ __forceinline__ key_part<T, VECTORS>
load_keys(const step_args<T> &args, head_sizes<SIZE> size, head_offsets at, int first_c)
{
    key_part<T, VECTORS> keys = {};
#pragma unroll
    for (int i = 0; i < VECTORS; i++)
        if (size.has_key(first_c + i * STEP)) {
            keys.q[i] = load_packed(args.q + at.key + first_c + i * STEP);
            keys.k[i] = load_packed(args.k + at.key + first_c + i * STEP);
        }
    return keys;
}

/* Loads a lane's part of ROWS rows in the layout vk. Elements outside the head keep their
 * values. */
template <int STEP, int ROWS, int VECTORS, int SIZE>
__device__ __forceinline__ void load_tile(float4 (&state)[ROWS][VECTORS], const float *tile,
                                          head_sizes<SIZE> size, int first_c, int first_d)
{
#pragma unroll
    for (int row = 0; row < ROWS; row++)
#pragma unroll
        for (int i = 0; i < VECTORS; i++)
            if (size.has_value(first_d + row) && size.has_key(first_c + i * STEP))
                state[row][i] = load_vector(tile + row * size.dk + i * STEP);
}

struct key_products {
    float qq, kk, qk;
};

/* q·q, k·k and q·k, for a q and a k that are spread over LANES adjacent lanes. */
template <int LANES, typename T, int VECTORS>
__device__ __forceinline__ key_products sum_products(const key_part<T, VECTORS> &keys)
{
    key_products own = {};
#pragma unroll
    for (int i = 0; i < VECTORS; i++) {
        const float4 q = widen(keys.q[i]), k = widen(keys.k[i]);
        own = {add_dot(own.qq, q, q), add_dot(own.kk, k, k), add_dot(own.qk, q, k)};
    }
    return {lane_sum<LANES>(own.qq), lane_sum<LANES>(own.kk), lane_sum<LANES>(own.qk)};
}

/* The scalars of one step. With unnormalised q and k, for each value index:
 *     update = of_v*v + of_ks*(k·S);   out = of_qs*(q·S) + of_update*update;
 *     S = alpha*S + k*update */
struct step_factors {
    float alpha, of_v, of_ks, of_qs, of_update;
};

template <typename T>
__device__ __forceinline__ step_factors factors_of(const step_args<T> &args, gate_inputs<T> gate,
                                                   key_products products)
{
    const float alpha = __expf(-__expf(gate.a_log) * softplus(float(gate.a) + gate.dt_bias));
    const float beta = __fdividef(1, 1 + __expf(-float(gate.b)));
    const float to_q = args.scale * (args.l2norm ? rsqrtf(products.qq + float(GDN_NORM_GUARD)) : 1);
    const float to_k = args.l2norm ? rsqrtf(products.kk + float(GDN_NORM_GUARD)) : 1;
    return {.alpha = alpha,
            .of_v = to_k * beta,
            .of_ks = -to_k * beta * to_k * alpha,
            .of_qs = to_q * alpha,
            .of_update = to_q * products.qk};
}

#endif
