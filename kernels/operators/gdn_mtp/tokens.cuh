/* tokens.cuh: what both tuned kernels share. A CTA takes TILE_DV value indices of one head. While
 * its loads of the state are in flight, it computes every token's norms and gates once, into shared
 * memory. */
#ifndef GDN_MTP_TOKENS_CUH
#define GDN_MTP_TOKENS_CUH

#include "common/gdn_step/step.cuh"
#include "gdn_mtp.h"

template <typename T> struct mtp_args : step_args<T> {
    const int32_t *idx;
    float *cache; /* NULL without cache_states */
    int32_t t;
    bool update_state;
};

template <typename T> struct alignas(16) key_pair {
    packed<T> k, q;
};

/* The size is an odd multiple of 64 bytes, so that adjacent tokens fall in different banks. */
template <typename T, int MAX_DK, int TILE_DV> struct alignas(64) staged_token {
    key_pair<T> keys[MAX_DK / VECTOR];
    float v[(TILE_DV + WARP_SIZE - 1) / WARP_SIZE * WARP_SIZE];
    step_factors factor;
};

/* Each group of LANES lanes stages one token, so a CTA can take THREADS / LANES tokens. Construct
 * it before loading the state: its loads do not depend on idx, and would otherwise queue behind the
 * state's. */
template <typename T, int SIZE, int MAX_DK, int TILE_DV, int LANES> class token_stager
{
    static constexpr int STEP = LANES * VECTOR, VALUES = (TILE_DV + LANES - 1) / LANES;
    using token = staged_token<T, MAX_DK, TILE_DV>;

    const int own = threadIdx.x / LANES, lane = threadIdx.x % LANES;
    /* Shuffles need whole warps, so a group without a token repeats the last token. */
    const bool warp_has_tokens;
    key_part<T, MAX_DK / STEP> keys;
    T v[VALUES] = {};
    gate_inputs<T> gate;

  public:
    __device__ __forceinline__ token_stager(const mtp_args<T> &args, head_sizes<SIZE> size)
        : warp_has_tokens(int(threadIdx.x / WARP_SIZE * (WARP_SIZE / LANES)) < args.t)
    {
        if (warp_has_tokens) {
            const uint32_t row = blockIdx.z * args.t + min(own, args.t - 1);
            const head_offsets at = locate_head(args, size, row, 0);
            const int first_d = blockIdx.x * TILE_DV;
            keys = load_keys<MAX_DK / STEP, STEP>(args, size, at, lane * VECTOR);
#pragma unroll
            for (int i = 0; i < VALUES; i++)
                if (i * LANES + lane < TILE_DV && size.has_value(first_d + i * LANES + lane))
                    v[i] = args.v[at.value + first_d + i * LANES + lane];
            gate = load_gates(args, at);
        }
        keep_loads_above();
    }

    /* The whole CTA calls it. It ends with a barrier, so the result can be read at once. */
    __device__ __forceinline__ const token *stage(const mtp_args<T> &args) const
    {
        alignas(128) extern __shared__ char shared_bytes[];
        token *const tokens = reinterpret_cast<token *>(shared_bytes);
        keep_loads_above();
        if (warp_has_tokens) {
            const step_factors factor = factors_of(args, gate, sum_products<LANES>(keys));
            if (own < args.t) {
#pragma unroll
                for (int i = 0; i < MAX_DK / STEP; i++)
                    tokens[own].keys[i * LANES + lane] = {keys.k[i], keys.q[i]};
#pragma unroll
                for (int i = 0; i < VALUES; i++)
                    tokens[own].v[i * LANES + lane] = factor.of_v * float(v[i]);
                if (lane == 0)
                    tokens[own].factor = factor;
            }
        }
        __syncthreads();
        return tokens;
    }
};

/* For a row of padding, a CTA only zeroes its part of `out`. */
template <int THREADS, int TILE_DV, typename T, int SIZE>
__device__ __forceinline__ void write_zeros(const mtp_args<T> &args, head_sizes<SIZE> size,
                                            head_offsets at)
{
#pragma unroll 1
    for (int i = threadIdx.x; i < args.t * TILE_DV; i += THREADS) {
        const int d = blockIdx.x * TILE_DV + i % TILE_DV;
        if (size.has_value(d))
            args.out[at.value + i / TILE_DV * (args.hv * size.dv) + d] = T(0.0F);
    }
}

/* Like prefetch_later_row(), but looks up the later sequence's slot in idx. */
template <int FLOATS, typename T, int SIZE>
__device__ __forceinline__ void prefetch_later_slot(const mtp_args<T> &args, head_sizes<SIZE> size)
{
    if (!SIZE || !args.rows_ahead || threadIdx.x != blockDim.x - 1 ||
        blockIdx.z + args.rows_ahead >= gridDim.z)
        return;
    const int32_t slot = args.idx[blockIdx.z + args.rows_ahead];
    if (slot >= 0)
        prefetch_to_l2(args.state + locate_head(args, size, 0, slot).state + blockIdx.x * FLOATS,
                       FLOATS * sizeof(float));
}

template <typename T, int MAX_DK, int TILE_DV>
kb_status launch_tokens(kb_call *call, void (*kernel)(mtp_args<T>), int threads, int32_t rows_ahead)
{
    const gdn_shape shape = gdn_shape_of(call);
    const mtp_shape mtp = mtp_shape_of(call);
    const mtp_args<T> args = {
        step_args_of<T>(call, rows_ahead), static_cast<const int32_t *>(call->tensors[IDX].data),
        mtp.cache_states ? static_cast<float *>(call->tensors[CACHE].data) : nullptr, mtp.t,
        mtp.update_state};
    const dim3 grid((shape.dv + TILE_DV - 1) / TILE_DV, shape.hv, shape.batch);
    const size_t shared_bytes = mtp.t * sizeof(staged_token<T, MAX_DK, TILE_DV>);
    kernel<<<grid, threads, shared_bytes, cudaStream_t(call->stream)>>>(args);
    return kb_cuda_status(call, cudaGetLastError());
}

#endif
