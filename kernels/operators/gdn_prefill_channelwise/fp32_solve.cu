/* The part of the chunked form that does not depend on the state: T and A T of chunks.cuh, in fp32
 * on the CUDA cores. Bound about equally by that arithmetic and by reading q, k and the decays.
 *
 * A CTA takes one chunk. Each warp holds the keys of 8 tokens, with four channels in each lane. It
 * steps through the later tokens, decays its keys at each, and takes their dot products with that
 * token's k and q, which gives L and A. One warp then does the forward substitution, with a column
 * of T in each lane. */
#include "common/hopper/launch.cuh"
#include "common/hopper/tma.cuh"
#include "common/lanes.cuh"
#include "fp32_chunks.cuh"

namespace
{

constexpr int CARRIED = 8, WARPS = CHUNK / CARRIED, THREADS = WARPS * WARP_SIZE;
static_assert(CHUNKED_KEY == 4 * WARP_SIZE && CHUNK == WARP_SIZE);

__device__ __forceinline__ float dot(float4 a, float4 b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

struct block {
    float4 k[CHUNK][WARP_SIZE], q[CHUNK][WARP_SIZE], decay[CHUNK][WARP_SIZE];
    /* L[i,m] is at [i][m], below the diagonal, and A[i,m] at [m][i]. */
    alignas(16) float overlaps[CHUNK][CHUNK + 4];
    float beta[CHUNK];
    mbarrier loaded;

    /* Decays the warp's keys to token i, and stores their dot products with k[i] and q[i]. With
     * PICKS_UP, token i's key is one of the warp's own and is loaded here.
     *
     * The reduction leaves one dot product in each lane: bit 0 of the lane picks k or q, and the
     * next bits (`own`) pick the key. A lane keeps key j ^ own in slot j. So at each halving it
     * sends the upper half of its slots and adds to the lower half, with no selects. */
    template <bool PICKS_UP>
    __device__ __forceinline__ void meet(int first, int i, float4 (&keys)[CARRIED])
    {
        const int lane = int(threadIdx.x % WARP_SIZE), own = lane / 2 % CARRIED;
        const bool sums_q = lane % 2;
        const float4 kept = (sums_q ? q : k)[i][lane], sent = (sums_q ? k : q)[i][lane];
        const float4 by = decay[i][lane], key = sums_q ? sent : kept;
        float sums[CARRIED];
#pragma unroll
        for (int j = 0; j < CARRIED; j++) {
            keys[j] = {keys[j].x * by.x, keys[j].y * by.y, keys[j].z * by.z, keys[j].w * by.w};
            if (PICKS_UP && (j ^ own) == i - first)
                keys[j] = key;
            sums[j] = dot(keys[j], kept) + __shfl_xor_sync(ALL_LANES, dot(keys[j], sent), 1);
        }
#pragma unroll
        for (int half = CARRIED / 2; half > 0; half /= 2)
#pragma unroll
            for (int j = 0; j < half; j++)
                sums[j] += __shfl_xor_sync(ALL_LANES, sums[j + half], 2 * half);
#pragma unroll
        for (int distance = 2 * CARRIED; distance < WARP_SIZE; distance *= 2)
            sums[0] += __shfl_xor_sync(ALL_LANES, sums[0], distance);
        const int m = first + own;
        if (lane < 2 * CARRIED && (!PICKS_UP || m < i + sums_q))
            (sums_q ? overlaps[m][i] : overlaps[i][m]) = sums[0];
    }

    __device__ __forceinline__ void carry_keys(int first, int tokens)
    {
        float4 keys[CARRIED] = {};
#pragma unroll 2
        for (int i = first; i < min(first + CARRIED, tokens); i++)
            meet<true>(first, i, keys);
#pragma unroll 2
        for (int i = first + CARRIED; i < tokens; i++)
            meet<false>(first, i, keys);
    }

    __device__ __forceinline__ void solve(uint8_t *to) const
    {
        const int lane = int(threadIdx.x % WARP_SIZE);
        float column[CHUNK];
#pragma unroll
        for (int i = 0; i < CHUNK; i++) {
            float rest = i == lane;
#pragma unroll
            for (int m = 0; m < i; m++)
                rest -= overlaps[i][m] * column[m];
            column[i] = beta[i] * rest;
        }
#pragma unroll
        for (int first = 0; first < CHUNK; first += PIECE) {
            float seen[PIECE] = {};
#pragma unroll
            for (int m = 0; m < first + PIECE; m++)
#pragma unroll
                for (int j = 0; j < PIECE; j++)
                    if (m <= first + j)
                        seen[j] += overlaps[m][first + j] * column[m];
            store_split<CHUNK>(to, lane, first / PIECE, &column[first]);
            store_split<CHUNK>(to, lane, (CHUNK + first) / PIECE, seen);
        }
    }

    __device__ __forceinline__ void run(const prefill_args<float> &args)
    {
        const auto [sequence, chunk, tokens, first] = chunk_to_solve(args.shape, int(blockIdx.x));
        const int thread = int(threadIdx.x);
        if (thread == 0) {
            const uint32_t bytes = uint32_t(tokens) * sizeof k[0];
            loaded.init(1);
            loaded.arrive_expecting(3 * bytes);
            load_bytes(k, args.k + first * CHUNKED_KEY, bytes, loaded);
            load_bytes(q, args.q + first * CHUNKED_KEY, bytes, loaded);
            load_bytes(decay, args.decay + first * CHUNKED_KEY, bytes, loaded);
        }
        if (thread < CHUNK)
            beta[thread] = thread < tokens ? args.beta[first + thread] : 0;
        for (int i = thread; tokens < CHUNK && i < CHUNK * CHUNK; i += THREADS)
            overlaps[i / CHUNK][i % CHUNK] = 0;
        __syncthreads();
        loaded.wait(0);

        /* The warp with the earliest keys has the most work, so that role rotates from CTA to
         * CTA. */
        const int role = uniform((thread / WARP_SIZE + chunk + sequence) % WARPS);
        carry_keys(role * CARRIED, tokens);
        __syncthreads();
        if (role == WARPS - 1)
            solve(solved_chunk(args, sequence, chunk));
    }
};

} // namespace

static __global__ void __launch_bounds__(THREADS, 4)
    gdn_prefill_chunks_solve(const __grid_constant__ prefill_args<float> args)
{
    if constexpr (HOPPER_CODE)
        shared_memory_as<block>().run(args);
}

kb_status gdn_prefill_solve_fp32(kb_call *call)
{
    const prefill_args<float> args = prefill_args_of<float>(call);
    const dim3 grid(unsigned(args.shape.sequences * args.shape.chunks));
    return launch_on_hopper(call, gdn_prefill_chunks_solve, {grid, THREADS, sizeof(block)}, args);
}
