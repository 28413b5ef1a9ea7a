/* With cache_states on, this is bound by memory bandwidth, mostly for stores.
 * A row of the state (one value index, all of dk) stays in the registers of LANES adjacent lanes
 * through all tokens, and is written to the cache after each. */
#include "tokens.cuh"

template <int STEP, int ROWS, int VECTORS, int SIZE>
static __device__ __forceinline__ void store_tile(float *tile, const float4 (&state)[ROWS][VECTORS],
                                                  head_sizes<SIZE> size, int first_c, int first_d)
{
#pragma unroll
    for (int row = 0; row < ROWS; row++)
#pragma unroll
        for (int i = 0; i < VECTORS; i++)
            if (size.has_value(first_d + row) && size.has_key(first_c + i * STEP))
                store_vector(tile + row * size.dk + i * STEP, state[row][i]);
}

/* Applies one token to one row of the state, and returns that row's element of `out`. */
template <int LANES, int VECTORS, typename T>
static __device__ __forceinline__ float step_row(float4 (&state)[VECTORS], const key_pair<T> *keys,
                                                 const step_factors &factor, float scaled_v)
{
    float ks = 0, qs = 0;
#pragma unroll
    for (int i = 0; i < VECTORS; i++) {
        const key_pair<T> pair = keys[i * LANES];
        ks = add_dot(ks, widen(pair.k), state[i]);
        qs = add_dot(qs, widen(pair.q), state[i]);
    }
    const float update = scaled_v + factor.of_ks * lane_sum<LANES>(ks);
#pragma unroll
    for (int i = 0; i < VECTORS; i++)
        state[i] = factor.alpha * state[i] + update * widen(keys[i * LANES].k);
    return factor.of_qs * lane_sum<LANES>(qs) + factor.of_update * update;
}

template <typename T, int SIZE, int MAX_DK, int THREADS, int LANES, int ROWS>
static __global__ void __launch_bounds__(THREADS) gdn_token_by_token(const mtp_args<T> args)
{
    constexpr int STEP = LANES * VECTOR, VECTORS = MAX_DK / STEP, TILE_DV = THREADS / LANES * ROWS;
    const head_sizes<SIZE> size(args);
    const int32_t slot = args.idx[blockIdx.z];
    const token_stager<T, SIZE, MAX_DK, TILE_DV, THREADS / MTP_MAX_TOKENS> stager(args, size);
    const head_offsets at = locate_head(args, size, blockIdx.z * args.t, slot);
    if (slot < 0)
        return write_zeros<THREADS, TILE_DV>(args, size, at);
    const int lane = threadIdx.x % LANES, first_row = threadIdx.x / LANES * ROWS;
    const int first_c = lane * VECTOR, first_d = blockIdx.x * TILE_DV + first_row;
    float *const tile = args.state + at.state + (first_d * size.dk + first_c);

    float4 state[ROWS][VECTORS] = {};
    load_tile<STEP>(state, tile, size, first_c, first_d);
    prefetch_later_slot<TILE_DV * SIZE>(args, size);
    const auto *token = stager.stage(args);

    int64_t value = at.value + first_d;
    for (int left = args.t; left > 0; left--, token++, value += args.hv * size.dv) {
        const step_factors factor = token->factor;
        float out[ROWS];
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            out[row] =
                step_row<LANES>(state[row], token->keys + lane, factor, token->v[first_row + row]);
        if (args.cache)
            store_tile<STEP>(args.cache + value * size.dk + first_c, state, size, first_c, first_d);
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            if (lane == 0 && size.has_value(first_d + row))
                args.out[value + row] = T(out[row]);
    }
    if (args.update_state)
        store_tile<STEP>(tile, state, size, first_c, first_d);
}

template <typename T, int SIZE, int MAX_DK, int THREADS, int LANES, int ROWS>
static kb_status launch(kb_call *call, int32_t rows_ahead = 0)
{
    return launch_tokens<T, MAX_DK, THREADS / LANES * ROWS>(
        call, gdn_token_by_token<T, SIZE, MAX_DK, THREADS, LANES, ROWS>, THREADS, rows_ahead);
}

template <typename T> static kb_status launch_by_shape(kb_call *call)
{
    const gdn_shape shape = gdn_shape_of(call);
    if (shape.dk > USUAL_SIZE)
        return launch<T, 0, GDN_TUNED_MAX_DK, 256, 32, 2>(call);
    if (!has_usual_size(shape))
        return launch<T, 0, USUAL_SIZE, 256, 16, 2>(call);
    return launch<T, USUAL_SIZE, USUAL_SIZE, 256, 16, 1>(call);
}

kb_status gdn_mtp_token_by_token(kb_call *call)
{
    return call->tensors[Q].dtype == KB_BF16 ? launch_by_shape<__nv_bfloat16>(call)
                                             : launch_by_shape<__half>(call);
}
