/* The layout vk. Bound by memory bandwidth: about one flop for each byte moved.
 * A row of the state (one value index, all of dk) is read once, held in the registers of LANES
 * adjacent lanes, and written once. So its reductions are shuffles, and no barrier is needed. Every
 * warp computes the head's gates and norms for itself while its loads are in flight. */
#include "common/gdn_step/step.cuh"
#include "gdn_decode.h"

template <typename T, int SIZE, int MAX_DK, int THREADS, int LANES, int ROWS, bool PREFETCH>
static __global__ void __launch_bounds__(THREADS) gdn_lanes_per_row(const step_args<T> args)
{
    constexpr int STEP = LANES * VECTOR, VECTORS = MAX_DK / STEP, GROUPS = THREADS / LANES;
    const head_sizes<SIZE> size(args);
    const head_offsets at = locate_head(args, size, blockIdx.z, blockIdx.z);
    const int first_c = threadIdx.x % LANES * VECTOR;
    const int first_d = (blockIdx.x * GROUPS + threadIdx.x / LANES) * ROWS;
    float *const tile = args.state + at.state + (first_d * size.dk + first_c);

    float4 state[ROWS][VECTORS] = {};
    load_tile<STEP>(state, tile, size, first_c, first_d);
    const auto keys = load_keys<VECTORS, STEP>(args, size, at, first_c);
    T v[ROWS] = {};
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        if (size.has_value(first_d + row))
            v[row] = args.v[at.value + first_d + row];
    const gate_inputs<T> gate = load_gates(args, at);
    if constexpr (PREFETCH)
        prefetch_later_row<GROUPS * ROWS * SIZE>(args, at);
    keep_loads_above();

    const step_factors factor = factors_of(args, gate, sum_products<LANES>(keys));
    float update[ROWS], qs[ROWS] = {};
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        float ks = 0;
#pragma unroll
        for (int i = 0; i < VECTORS; i++) {
            ks = add_dot(ks, widen(keys.k[i]), state[row][i]);
            qs[row] = add_dot(qs[row], widen(keys.q[i]), state[row][i]);
        }
        update[row] = factor.of_v * float(v[row]) + factor.of_ks * lane_sum<LANES>(ks);
    }

#pragma unroll
    for (int row = 0; row < ROWS; row++)
#pragma unroll
        for (int i = 0; i < VECTORS; i++)
            if (size.has_value(first_d + row) && size.has_key(first_c + i * STEP))
                store_vector(tile + row * size.dk + i * STEP,
                             factor.alpha * state[row][i] + update[row] * widen(keys.k[i]));
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        const float out = factor.of_qs * lane_sum<LANES>(qs[row]) + factor.of_update * update[row];
        if (first_c == 0 && size.has_value(first_d + row))
            args.out[at.value + first_d + row] = T(out);
    }
}

template <typename T, int SIZE, int MAX_DK, int THREADS, int LANES, int ROWS, bool PREFETCH = false>
static kb_status launch(kb_call *call, int32_t rows_ahead = 0)
{
    return launch_step<T>(call, gdn_lanes_per_row<T, SIZE, MAX_DK, THREADS, LANES, ROWS, PREFETCH>,
                          THREADS, THREADS / LANES * ROWS, rows_ahead);
}

/* Two rows per group of lanes halve the redundant gate arithmetic, which matters for a small state.
 * A large state streams faster with four rows and the L2 prefetch. */
template <typename T> static kb_status launch_by_shape(kb_call *call)
{
    const gdn_shape shape = gdn_shape_of(call);
    if (shape.dk > USUAL_SIZE)
        return launch<T, 0, GDN_TUNED_MAX_DK, 256, 32, 2>(call);
    if (!has_usual_size(shape))
        return launch<T, 0, USUAL_SIZE, 256, 16, 2>(call);
    if (const int32_t rows_ahead = rows_to_prefetch(call, shape, 6 * MIB))
        return launch<T, USUAL_SIZE, USUAL_SIZE, 128, 16, 4, true>(call, rows_ahead);
    return launch<T, USUAL_SIZE, USUAL_SIZE, 256, 16, 2>(call);
}

kb_status gdn_decode_lanes_per_row(kb_call *call)
{
    return call->tensors[Q].dtype == KB_BF16 ? launch_by_shape<__nv_bfloat16>(call)
                                             : launch_by_shape<__half>(call);
}
