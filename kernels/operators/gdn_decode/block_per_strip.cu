/* The layout kv. Bound by memory bandwidth: about one flop for each byte moved.
 * The reductions run down the columns of the state, so a CTA takes a strip of COLUMNS value indices
 * and all of dk. The strip is cut into bands of ROWS rows. A thread holds four columns of one band
 * in registers, so the state is read once and written once. The first COLUMNS threads each own a
 * column: only they compute the gates, add up the bands' sums and broadcast the update. */
#include "common/gdn_step/step.cuh"
#include "gdn_decode.h"

constexpr int ROWS = 8;

/* Two running sums halve the chain of dependent additions, which the rest of the CTA waits for. */
template <int BANDS, int COLUMNS>
static __device__ __forceinline__ float own_column_sum(const float (&band_sums)[BANDS][COLUMNS])
{
    float sums[2] = {band_sums[0][threadIdx.x], band_sums[1][threadIdx.x]};
#pragma unroll
    for (int band = 2; band < BANDS; band++)
        sums[band % 2] += band_sums[band][threadIdx.x];
    return sums[0] + sums[1];
}

template <typename T>
static __device__ __forceinline__ float4 weighted_sum(const packed<T> (&weights)[ROWS / VECTOR],
                                                      const float4 (&state)[ROWS])
{
    float4 sum = {};
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        sum = sum + element(widen(weights[row / VECTOR]), row % VECTOR) * state[row];
    return sum;
}

constexpr int threads_for(int max_dk, int columns)
{
    return max_dk / ROWS * columns / VECTOR;
}

template <typename T, int SIZE, int MAX_DK, int COLUMNS, bool PREFETCH>
static __global__ void __launch_bounds__(threads_for(MAX_DK, COLUMNS))
    gdn_block_per_strip(const step_args<T> args)
{
    static_assert(COLUMNS % WARP_SIZE == 0, "owners shuffle, so they must be whole warps");
    constexpr int BANDS = MAX_DK / ROWS, LANES = COLUMNS / VECTOR, STEP = WARP_SIZE * VECTOR;
    __shared__ alignas(float4) float band_ks[BANDS][COLUMNS], band_qs[BANDS][COLUMNS],
        updates[COLUMNS], alpha;
    const head_sizes<SIZE> size(args);
    const head_offsets at = locate_head(args, size, blockIdx.z, blockIdx.z);
    const int band = threadIdx.x / LANES, column = threadIdx.x % LANES * VECTOR;
    const int first_c = band * ROWS, first_d = blockIdx.x * COLUMNS, own_d = first_d + threadIdx.x;
    float *const tile = args.state + at.state + (first_c * size.dv + first_d + column);
    const bool is_owner = threadIdx.x < COLUMNS;

    float4 state[ROWS] = {};
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        if (size.has_key(first_c + row) && size.has_value(first_d + column))
            state[row] = load_vector(tile + row * size.dv);
    const auto keys = load_keys<ROWS / VECTOR, VECTOR>(args, size, at, first_c);
    /* Only the threads that own a column set and use these. */
    key_part<T, MAX_DK / STEP> whole_keys;
    T v;
    gate_inputs<T> gate;
    step_factors factor;
    float own_update;
    if (is_owner) {
        whole_keys =
            load_keys<MAX_DK / STEP, STEP>(args, size, at, threadIdx.x % WARP_SIZE * VECTOR);
        v = size.has_value(own_d) ? args.v[at.value + own_d] : T();
        gate = load_gates(args, at);
    }
    if constexpr (PREFETCH)
        prefetch_later_row<COLUMNS * SIZE>(args, at);
    keep_loads_above();

    if (is_owner)
        factor = factors_of(args, gate, sum_products<WARP_SIZE>(whole_keys));
    store_vector(&band_ks[band][column], weighted_sum(keys.k, state));
    store_vector(&band_qs[band][column], weighted_sum(keys.q, state));
    __syncthreads();
    if (is_owner) {
        own_update = factor.of_v * float(v) + factor.of_ks * own_column_sum(band_ks);
        updates[threadIdx.x] = own_update;
        if (threadIdx.x == 0)
            alpha = factor.alpha;
    }
    __syncthreads();

    const float4 update = load_vector(&updates[column]);
    const float decay = alpha;
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        if (size.has_key(first_c + row) && size.has_value(first_d + column))
            store_vector(tile + row * size.dv,
                         decay * state[row] +
                             element(widen(keys.k[row / VECTOR]), row % VECTOR) * update);
    if (is_owner && size.has_value(own_d))
        args.out[at.value + own_d] =
            T(factor.of_qs * own_column_sum(band_qs) + factor.of_update * own_update);
}

template <typename T, int SIZE, int MAX_DK, int COLUMNS, bool PREFETCH = false>
static kb_status launch(kb_call *call, int32_t rows_ahead = 0)
{
    return launch_step<T>(call, gdn_block_per_strip<T, SIZE, MAX_DK, COLUMNS, PREFETCH>,
                          threads_for(MAX_DK, COLUMNS), COLUMNS, rows_ahead);
}

/* Strips of 32 columns (one cache line) give 128 CTAs at batch 1 with 32 heads, enough to fill the
 * GPU. A large state streams faster with strips of two cache lines and the L2 prefetch. */
template <typename T> static kb_status launch_by_shape(kb_call *call)
{
    const gdn_shape shape = gdn_shape_of(call);
    if (shape.dk > USUAL_SIZE)
        return launch<T, 0, GDN_TUNED_MAX_DK, 32>(call);
    if (!has_usual_size(shape))
        return launch<T, 0, USUAL_SIZE, 32>(call);
    if (const int32_t rows_ahead = rows_to_prefetch(call, shape, 4 * MIB))
        return launch<T, USUAL_SIZE, USUAL_SIZE, 64, true>(call, rows_ahead);
    return launch<T, USUAL_SIZE, USUAL_SIZE, 32>(call);
}

kb_status gdn_decode_block_per_strip(kb_call *call)
{
    return call->tensors[Q].dtype == KB_BF16 ? launch_by_shape<__nv_bfloat16>(call)
                                             : launch_by_shape<__half>(call);
}
