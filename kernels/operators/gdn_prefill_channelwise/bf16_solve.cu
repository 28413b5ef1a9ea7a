/* The part of the chunked form that does not depend on the state, in bf16: the operands of
 * bf16_chunks.cuh. Bound mostly by memory bandwidth.
 *
 * A CTA takes one chunk, and each of its warps one span: see bf16_spans.cuh. T is the inverse of
 * 1 / beta + L. Each warp inverts its own diagonal block in fp32. It then finds its rows of T and
 * of A T by block substitution in tf32, from the diagonal leftwards. */
#include "bf16_spans.cuh"
#include "common/hopper/launch.cuh"

namespace
{

constexpr int THREADS = SPANS * WARP_SIZE;
static_assert(THREADS == CHUNKED_KEY);

/* Forward substitution, with `l` and the result laid out as one block of an mma's accumulators. */
__device__ __forceinline__ float2 invert_diagonal_block(const float *l, float beta)
{
    float2 rest = {float(own_row() == own_column()), float(own_row() == own_column() + 1)};
#pragma unroll
    for (int m = 0; m < SPAN - 1; m++) {
        const float overlap = __shfl_sync(ALL_LANES, l[m % 2], m / 2, QUAD);
        const int in_row_m = m * QUAD + own_lane() % QUAD;
        rest.x -= overlap * __shfl_sync(ALL_LANES, beta * rest.x, in_row_m);
        rest.y -= overlap * __shfl_sync(ALL_LANES, beta * rest.y, in_row_m);
    }
    return {beta * rest.x, beta * rest.y};
}

/* A quad stores a row of the panels that start at `to`, in fp16. Returns the row's scale. */
template <int ROWS>
__device__ __forceinline__ float store_row(uint8_t *to, int row,
                                           const float (&values)[OCTETS][OCTET])
{
    float maxima[OCTETS] = {};
#pragma unroll
    for (int i = 0; i < OCTETS * OCTET; i++)
        maxima[i / OCTET] = fmaxf(maxima[i / OCTET], fabsf(values[i / OCTET][i % OCTET]));
    const float largest = fmaxf(fmaxf(maxima[0], maxima[1]), fmaxf(maxima[2], maxima[3]));
    const float scale = scale_of(lane_max<QUAD>(largest));
#pragma unroll
    for (int j = 0; j < OCTETS; j++) {
        float scaled[OCTET];
#pragma unroll
        for (int c = 0; c < OCTET; c++)
            scaled[c] = values[j][c] * inverse_of(scale);
        store_piece(to + j / 2 * sizeof(panel<ROWS>), row, own_octet(j % 2),
                    pack_fragment<__half>(scaled));
    }
    return scale;
}

struct block {
    panel<2 * CHUNK> times_values; /* on its way to the workspace */
    span_keys to_span_end[SPANS];
    /* K' in bf16, as 8 x 8 matrices. A row has one pair of channels from each lane of a quad. */
    uint4 from_start[OCTETS][OCTET / 2][CHUNK];
    alignas(16) float across[SPANS][CHUNKED_KEY];
    /* In tf32: T's diagonal blocks, and -L below them. The padding avoids bank conflicts. */
    alignas(8) uint32_t system[CHUNK][CHUNK + 4];

    __device__ __forceinline__ void set_block(int row_span, int column_span, float2 pair)
    {
        *reinterpret_cast<uint2 *>(
            &system[row_span * SPAN + own_row()][column_span * SPAN + own_column()]) = {
            round_to_tf32(pair.x), round_to_tf32(pair.y)};
    }

    /* Adds `left` times a block of `system` to `acc`. Both operands order the summed index as the
     * accumulators do, so `left` needs no shuffle. */
    __device__ __forceinline__ void add_times_block(float (&acc)[BLOCK_PAIR],
                                                    const float (&left)[BLOCK_PAIR], int row_span,
                                                    int column_span) const
    {
        const int row = row_span * SPAN + own_column(), column = column_span * SPAN + own_row();
        mma_tf32(acc,
                 {round_to_tf32(left[0]), round_to_tf32(left[2]), round_to_tf32(left[1]),
                  round_to_tf32(left[3])},
                 {system[row][column], system[row + 1][column]});
    }

    /* Leaves the span's rows of I above those of A in `rows`, and grows the group of `own` to the
     * chunk. */
    __device__ __forceinline__ void find_overlaps(const token_inputs &in, token_share &own,
                                                  int span, float (&rows)[SPANS][BLOCK_PAIR])
    {
        float inside[BLOCK_PAIR];
        own.meet_own_span(in, inside, across[span]);
        own.share_keys(to_span_end[span]);
        set_block(span, span, invert_diagonal_block(&inside[OF_KEYS], in.beta));
        __syncthreads();

#pragma unroll
        for (int other = SPANS - 1; other >= 0; other--) {
            float(&found)[BLOCK_PAIR] = rows[other];
            if (other < span) {
                own.meet_earlier_span(found, to_span_end[other], across[other]);
                set_block(span, other, {-found[OF_KEYS], -found[OF_KEYS + 1]});
            } else if (other > span) {
                own.add_later_span(across[other]);
            }
#pragma unroll
            for (int e = 0; e < 2; e++) {
                found[OF_KEYS + e] = other == span && own_column() + e == own_row();
                if (other == span)
                    found[OF_QUERIES + e] = inside[OF_QUERIES + e];
            }
        }
    }

    /* Returns the scale of the token's row of `to_end`. */
    __device__ __forceinline__ float store_keys(const token_share &own, int span, uint8_t *to)
    {
#pragma unroll
        for (int j = 0; j < OCTETS; j++)
            store_matrices<K_MAJOR>(
                shared_address(&from_start[j][own_lane() / SPAN][span * SPAN + own_lane() % SPAN]),
                pack_fragment<bf16>(own.k_from_start[j]));
        return store_row<CHUNK>(to + offsetof(chunk_operands, to_end), span * SPAN + own_row(),
                                own.k_to_end);
    }

    /* Multiplies `rows` by T, and the token's row of T by `key_scale`. Gives the span's rows of T
     * above those of A T. */
    __device__ __forceinline__ void substitute(float (&rows)[SPANS][BLOCK_PAIR], int span,
                                               float key_scale,
                                               fragment (&mixing)[MIXING_STEPS]) const
    {
#pragma unroll
        for (int column = SPANS - 1; column >= 0; column--) {
            float solved[BLOCK_PAIR] = {};
            if (column <= span) {
                add_times_block(solved, rows[column], column, column);
#pragma unroll
                for (int left = column - 1; left >= 0; left--)
                    add_times_block(rows[left], solved, column, left);
            }
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const float factor = half ? 1 : key_scale;
                const float x = factor * solved[2 * half], y = factor * solved[2 * half + 1];
                const uint32_t high = pack_pair<bf16>(x, y);
                const float2 kept = unpack_pair<bf16>(high);
                const int step = column / 2, pair = column % 2 * 2 + half;
                mixing[step].pairs[pair] = high;
                mixing[TOKEN_STEPS + step].pairs[pair] = pack_pair<bf16>(x - kept.x, y - kept.y);
            }
        }
    }

    /* Goes through shared memory, so that the stores to the workspace are whole lines. */
    __device__ __forceinline__ void store_times_values(const fragment (&mixing)[MIXING_STEPS],
                                                       int span, uint8_t *to)
    {
#pragma unroll
        for (int step = 0; step < MIXING_STEPS; step++)
            store_fragment<K_MAJOR>(times_values, 2 * SPAN * span, 16 * step, mixing[step]);
        __syncwarp();
        constexpr int PIECES = sizeof times_values / sizeof(uint4) / THREADS;
#pragma unroll
        for (int i = 0; i < PIECES; i++) {
            const int piece = (span * PIECES + i) * WARP_SIZE + own_lane();
            reinterpret_cast<uint4 *>(to)[piece] =
                reinterpret_cast<const uint4 *>(&times_values)[piece];
        }
    }

    /* Returns the scales of the token's two rows: that of R, and that of out. */
    __device__ __forceinline__ float2 store_times_state(const token_share &own,
                                                        const fragment (&mixing)[MIXING_STEPS],
                                                        int span, uint8_t *to) const
    {
        float upper[OCTETS][OCTET], lower[OCTETS][OCTET];
#pragma unroll
        for (int j = 0; j < OCTETS; j++)
#pragma unroll
            for (int c = 0; c < OCTET; c += 2) {
                const fragment keys =
                    load_matrices<TRANSPOSED>(shared_address(&from_start[j][c / 2][own_lane()]));
                /* The sum is negated, since that costs nothing here. */
                float acc[BLOCK_PAIR] = {0, 0, -own.q_from_start[j][c],
                                         -own.q_from_start[j][c + 1]};
#pragma unroll
                for (int step = 0; step < MIXING_STEPS; step++) {
                    const uint32_t *const tokens = &keys.pairs[step % TOKEN_STEPS * 2];
                    mma_bf16(acc, mixing[step].pairs, {tokens[0], tokens[1]});
                }
#pragma unroll
                for (int e = 0; e < 2; e++) {
                    upper[j][c + e] = -acc[OF_KEYS + e];
                    lower[j][c + e] = -acc[OF_QUERIES + e];
                }
            }
        const int row = 2 * span * SPAN + own_row();
        return {store_row<2 * CHUNK>(to, row, upper), store_row<2 * CHUNK>(to, row + SPAN, lower)};
    }

    __device__ __forceinline__ void store_factors(float2 scales, int span, uint8_t *to) const
    {
        const auto floats = [&](size_t offset) { return reinterpret_cast<float *>(to + offset); };
        const int channel = int(threadIdx.x), half = own_lane() % QUAD;
        float whole = 1;
#pragma unroll
        for (int other = 0; other < SPANS; other++)
            whole *= across[other][channel];
        floats(offsetof(chunk_operands, across))[factor_index(channel)] = whole;
        const int result = (2 * span + half) * SPAN + own_row();
        if (half < 2)
            floats(offsetof(chunk_operands, scales))[factor_index(result)] =
                half ? scales.y : scales.x;
        /* The old state reaches the new one by decaying, and through each token's R. That way leads
         * through two rows with elements below 2, so each of the token's four lanes adds the scale.
         */
        const float decay =
            __uint_as_float(__reduce_max_sync(ALL_LANES, __float_as_uint(fabsf(whole))));
        const float gain = decay + lane_sum<WARP_SIZE>(scales.x);
        if (own_lane() == 0)
            floats(offsetof(chunk_operands, gains))[span] = gain;
    }

    __device__ __forceinline__ void run(const prefill_args<bf16> &args)
    {
        allow_next_launch();
        const chunk_to_solve mine(args.shape, int(blockIdx.x));
        /* Later spans have more work, so the spans rotate among the warps from CTA to CTA. */
        const int span = __shfl_sync(
            ALL_LANES, int((threadIdx.x / WARP_SIZE + mine.chunk + mine.sequence) % SPANS), 0);
        const int token = span * SPAN + own_row();
        const token_inputs in(args, mine.first_token + token, token < mine.tokens,
                              mine.chunk * CHUNK + token == args.shape.t - 1);

        uint8_t *const to = solved_chunk(args, mine.sequence, mine.chunk);
        float rows[SPANS][BLOCK_PAIR] = {};
        token_share own;
        find_overlaps(in, own, span, rows);
        const float key_scale = store_keys(own, span, to);
        __syncthreads();
        fragment mixing[MIXING_STEPS];
        substitute(rows, span, key_scale, mixing);
        store_times_values(mixing, span, to + offsetof(chunk_operands, times_values));
        const float2 scales =
            store_times_state(own, mixing, span, to + offsetof(chunk_operands, times_state));
        store_factors(scales, span, to);
    }
};

} // namespace

/* With a fourth CTA on each SM, registers spill. */
static __global__ void __launch_bounds__(THREADS, 3)
    gdn_prefill_chunks_solve_bf16(const __grid_constant__ prefill_args<bf16> args)
{
    if constexpr (HOPPER_CODE)
        shared_memory_as<block>().run(args);
}

kb_status gdn_prefill_solve_bf16(kb_call *call)
{
    const prefill_args<bf16> args = prefill_args_of<bf16>(call);
    const dim3 grid(unsigned(args.shape.sequences * args.shape.chunks));
    return launch_on_hopper(call, gdn_prefill_chunks_solve_bf16, {grid, THREADS, sizeof(block)},
                            args);
}
