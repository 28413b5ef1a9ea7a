/* For cache_states off, heads of 128 × 128 and up to 8 tokens. Bound by memory bandwidth, where
 * token_by_token.cu would be bound by arithmetic and shuffles.
 *
 * No intermediate state is stored, and a token needs only k·S and q·S. So mma.sync multiplies every
 * token's k and q by the initial state at once, and the recurrence then runs on those products:
 *     x·(alpha*S + k*update) = alpha*(x·S) + (x·k)*update.
 * A 16-bit q or k is exact in tf32. The state is split into two tf32 terms, which keeps 21 bits.
 *
 * A warp takes TILES tiles of 8 rows of the state. Quad g (lanes 4g to 4g+3) holds row g of each
 * tile, and q and k of token g. It receives token g's products with all 8 rows, two in each
 * lane. */
#include "common/mma.cuh"
#include "tokens.cuh"

constexpr int QUAD = 4, TILE = WARP_SIZE / QUAD, STEP = QUAD * VECTOR, VECTORS = USUAL_SIZE / STEP;

/* A lane's mma accumulators: the dot products of its quad's k and q with the vectors held by quads
 * 2 * (lane % 4) and 2 * (lane % 4) + 1. */
struct products {
    float k[2], q[2];
};

/* K may be in any order as long as both operands agree, so each lane uses the elements it
 * loaded. */
static __device__ __forceinline__ void add_products(products &sum, float4 k, float4 q, float4 x)
{
    const auto bits = [](float4 v, int i) { return __float_as_uint(element(v, i)); };
    float acc[] = {sum.k[0], sum.k[1], sum.q[0], sum.q[1]};
#pragma unroll
    for (int i = 0; i < VECTOR; i += 2)
        mma_tf32(acc, {bits(k, i), bits(q, i), bits(k, i + 1), bits(q, i + 1)},
                 {bits(x, i), bits(x, i + 1)});
    sum = {{acc[0], acc[1]}, {acc[2], acc[3]}};
}

static __device__ __forceinline__ float4 cut_to_tf32(float4 v)
{
    const auto cut = [](float x) { return __uint_as_float(__float_as_uint(x) & 0xFFFFE000U); };
    return {cut(v.x), cut(v.y), cut(v.z), cut(v.w)};
}

/* Computes the products with the state, and returns the products with the tokens' keys. Tensor
 * cores truncate their sums, so the state's low-order terms have accumulators of their own. */
template <int TILES, typename T>
static __device__ __forceinline__ products mma_products(products (&with_state)[TILES],
                                                        const float4 (&state)[TILES][VECTORS],
                                                        const key_pair<T> *keys)
{
    products with_keys = {}, with_rest[TILES] = {};
#pragma unroll
    for (int i = 0; i < VECTORS; i++) {
        const key_pair<T> pair = keys[i * QUAD];
        const float4 k = widen(pair.k), q = widen(pair.q);
        add_products(with_keys, k, q, k);
#pragma unroll
        for (int tile = 0; tile < TILES; tile++) {
            const float4 most = cut_to_tf32(state[tile][i]);
            add_products(with_state[tile], k, q, most);
            add_products(with_rest[tile], k, q, state[tile][i] + -1.0F * most);
        }
    }
#pragma unroll
    for (int i = 0; i < 2 * TILES; i++) {
        with_state[i / 2].k[i % 2] += with_rest[i / 2].k[i % 2];
        with_state[i / 2].q[i % 2] += with_rest[i / 2].q[i % 2];
    }
    return with_keys;
}

/* Advances each quad's products from the initial state to the state just before its token. */
template <int TILES, typename Token>
static __device__ __forceinline__ void run_rule(products (&with_state)[TILES], products with_keys,
                                                const float (&v)[TILES][2], float of_ks,
                                                const Token *tokens, int t)
{
    const int quad = threadIdx.x % WARP_SIZE / QUAD, lane = threadIdx.x % QUAD;
#pragma unroll
    for (int s = 0; s < TILE - 1; s++) {
        if (s + 1 >= t)
            break;
        const float alpha = tokens[s].factor.alpha;
        const float kk = __shfl_sync(ALL_LANES, with_keys.k[s % 2], s / 2, QUAD);
        const float qk = __shfl_sync(ALL_LANES, with_keys.q[s % 2], s / 2, QUAD);
#pragma unroll
        for (int i = 0; i < 2 * TILES; i++) {
            float &ks = with_state[i / 2].k[i % 2], &qs = with_state[i / 2].q[i % 2];
            const float update =
                __shfl_sync(ALL_LANES, v[i / 2][i % 2] + of_ks * ks, s * QUAD + lane);
            if (quad > s) {
                ks = alpha * ks + kk * update;
                qs = alpha * qs + qk * update;
            }
        }
    }
}

/* Applies the tokens' updates from last to first, so that each element of the state is multiplied
 * by a decay only once. */
template <int TILES, typename Token>
static __device__ __forceinline__ void update_tiles(float4 (&state)[TILES][VECTORS],
                                                    const float (&update)[TILES][2],
                                                    const Token *tokens, int t)
{
    const int quad = threadIdx.x % WARP_SIZE / QUAD, lane = threadIdx.x % QUAD;
    float decay = 1;
#pragma unroll 1
    for (int s = 0; s < t; s++)
        decay *= tokens[s].factor.alpha;
#pragma unroll
    for (int i = 0; i < TILES * VECTORS; i++)
        state[i / VECTORS][i % VECTORS] = decay * state[i / VECTORS][i % VECTORS];
    decay = 1;
#pragma unroll 1
    for (int s = t - 1; s >= 0; s--) {
#pragma unroll
        for (int tile = 0; tile < TILES; tile++) {
            const float even = __shfl_sync(ALL_LANES, update[tile][0], s * QUAD + quad / 2);
            const float odd = __shfl_sync(ALL_LANES, update[tile][1], s * QUAD + quad / 2);
            const float weight = decay * (quad % 2 ? odd : even);
#pragma unroll
            for (int i = 0; i < VECTORS; i++)
                state[tile][i] = state[tile][i] + weight * widen(tokens[s].keys[i * QUAD + lane].k);
        }
        decay *= tokens[s].factor.alpha;
    }
}

template <typename T, int THREADS, int TILES>
static __global__ void __launch_bounds__(THREADS) gdn_products_first(const mtp_args<T> args)
{
    constexpr int TILE_DV = THREADS / QUAD * TILES, TILE_FLOATS = TILE * USUAL_SIZE;
    const head_sizes<USUAL_SIZE> size(args);
    const int32_t slot = args.idx[blockIdx.z];
    const token_stager<T, USUAL_SIZE, USUAL_SIZE, TILE_DV, THREADS / TILE> stager(args, size);
    const head_offsets at = locate_head(args, size, blockIdx.z * args.t, slot);
    if (slot < 0)
        return write_zeros<THREADS, TILE_DV>(args, size, at);
    const int quad = threadIdx.x % WARP_SIZE / QUAD, lane = threadIdx.x % QUAD;
    const int first_row = threadIdx.x / WARP_SIZE * (TILES * TILE);
    const int first_d = blockIdx.x * TILE_DV + first_row;
    float *const own_row = args.state + at.state + ((first_d + quad) * USUAL_SIZE + lane * VECTOR);

    float4 state[TILES][VECTORS];
#pragma unroll
    for (int i = 0; i < TILES * VECTORS; i++)
        state[i / VECTORS][i % VECTORS] =
            load_vector(own_row + i / VECTORS * TILE_FLOATS + i % VECTORS * STEP);
    prefetch_later_slot<TILE_DV * USUAL_SIZE>(args, size);
    const auto *tokens = stager.stage(args);
    const auto &own = tokens[min(quad, args.t - 1)];

    products with_state[TILES] = {};
    const products with_keys = mma_products(with_state, state, own.keys + lane);
    const step_factors factor = own.factor;
    float v[TILES][2], update[TILES][2];
#pragma unroll
    for (int i = 0; i < 2 * TILES; i++)
        v[i / 2][i % 2] = own.v[first_row + i / 2 * TILE + 2 * lane + i % 2];
    run_rule(with_state, with_keys, v, factor.of_ks, tokens, args.t);

    T *const out = args.out + at.value + (quad * args.hv * USUAL_SIZE + first_d + 2 * lane);
#pragma unroll
    for (int i = 0; i < 2 * TILES; i++) {
        const int tile = i / 2, half = i % 2;
        update[tile][half] = v[tile][half] + factor.of_ks * with_state[tile].k[half];
        if (quad < args.t)
            out[tile * TILE + half] =
                T(factor.of_qs * with_state[tile].q[half] + factor.of_update * update[tile][half]);
    }
    if (!args.update_state)
        return;
    update_tiles(state, update, tokens, args.t);
#pragma unroll
    for (int i = 0; i < TILES * VECTORS; i++)
        store_vector(own_row + i / VECTORS * TILE_FLOATS + i % VECTORS * STEP,
                     state[i / VECTORS][i % VECTORS]);
}

template <typename T, int THREADS, int TILES> static kb_status launch(kb_call *call)
{
    const int32_t rows_ahead = rows_to_prefetch(call, gdn_shape_of(call), 8 * MIB);
    return launch_tokens<T, USUAL_SIZE, THREADS / QUAD * TILES>(
        call, gdn_products_first<T, THREADS, TILES>, THREADS, rows_ahead);
}

bool gdn_mtp_products_first_fits(const kb_call *call)
{
    const mtp_shape mtp = mtp_shape_of(call);
    return !mtp.cache_states && mtp.t <= TILE && has_usual_size(gdn_shape_of(call));
}

kb_status gdn_mtp_products_first(kb_call *call)
{
    return call->tensors[Q].dtype == KB_BF16 ? launch<__nv_bfloat16, 128, 2>(call)
                                             : launch<__half, 128, 2>(call);
}
