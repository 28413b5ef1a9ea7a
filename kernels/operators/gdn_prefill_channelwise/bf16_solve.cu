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

/* Stores a lane's octet j in a row of the panels that start at `to`. */
template <int ROWS>
__device__ __forceinline__ void store_octet(uint8_t *to, int row, int j, octet values)
{
    store_piece(to + j / 2 * sizeof(panel<ROWS>), row, own_octet(j % 2), values);
}

struct block {
    octet to_span_end[SPANS][OCTETS][WARP_SIZE]; /* keys, decayed to the end of their span */
    octet from_start[SPANS][OCTETS][WARP_SIZE];  /* -K', as an mma's B operand */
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

    /* Leaves the span's rows of I above those of A in `rows`, and the whole chunk's decays in
     * `own`. */
    __device__ __forceinline__ void find_overlaps(token_share &own, int span,
                                                  float (&rows)[SPANS][BLOCK_PAIR])
    {
        float inside[BLOCK_PAIR];
        own.meet_own_span(inside, across[span]);
#pragma unroll
        for (int j = 0; j < OCTETS; j++)
            to_span_end[span][j][own_lane()] = own.k[j] * rounded(own.after[j]);
        set_block(span, span, invert_diagonal_block(&inside[OF_KEYS], own.beta));
        __syncthreads();

#pragma unroll
        for (int other = SPANS - 1; other >= 0; other--) {
            float(&found)[BLOCK_PAIR] = rows[other];
            if (other < span) {
                own.meet_earlier_span(found, to_span_end[other]);
                own.extend(own.before, across[other]);
                set_block(span, other, {-found[OF_KEYS], -found[OF_KEYS + 1]});
            } else if (other > span) {
                own.extend(own.after, across[other]);
            }
#pragma unroll
            for (int e = 0; e < 2; e++) {
                found[OF_KEYS + e] = other == span && own_column() + e == own_row();
                if (other == span)
                    found[OF_QUERIES + e] = inside[OF_QUERIES + e];
            }
        }
    }

    __device__ __forceinline__ void decay_keys(const token_share &own, int span, uint8_t *to)
    {
#pragma unroll
        for (int j = 0; j < OCTETS; j++) {
            float keys[OCTET];
            multiply(own.k[j], own.after[j], keys);
            store_octet<CHUNK>(to + offsetof(chunk_operands, to_end), span * SPAN + own_row(), j,
                               rounded(keys));
            multiply(own.k[j], own.before[j], keys);
            octet negated;
#pragma unroll
            for (int i = 0; i < OCTET / 2; i++)
                negated.pairs[i] = transpose_pairs(pack_pair<bf16>(-keys[2 * i], -keys[2 * i + 1]));
            from_start[span][j][own_lane()] = negated;
        }
        const int channel = int(threadIdx.x);
        float whole = 1;
#pragma unroll
        for (int other = 0; other < SPANS; other++)
            whole *= across[other][channel];
        reinterpret_cast<float *>(to + offsetof(chunk_operands, across))[across_index(channel)] =
            whole;
    }

    /* Multiplies `rows` by T. Each result is a block of T above one of A T, rounded to bf16. */
    __device__ __forceinline__ void substitute(float (&rows)[SPANS][BLOCK_PAIR], int span,
                                               uint32_t (&mixing)[SPANS][2]) const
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
            mixing[column][0] = pack_pair<bf16>(solved[OF_KEYS], solved[OF_KEYS + 1]);
            mixing[column][1] = pack_pair<bf16>(solved[OF_QUERIES], solved[OF_QUERIES + 1]);
        }
    }

    static __device__ __forceinline__ void store_times_values(const uint32_t (&mixing)[SPANS][2],
                                                              int span, uint8_t *to)
    {
#pragma unroll
        for (int column = 0; column < SPANS; column++)
#pragma unroll
            for (int half = 0; half < 2; half++) {
                uint4 &piece = piece_of(to, column * SPAN + own_row(), 2 * span + half);
                reinterpret_cast<uint32_t *>(&piece)[own_lane() % QUAD] =
                    transpose_pairs(mixing[column][half]);
            }
    }

    __device__ __forceinline__ void store_times_state(const token_share &own,
                                                      const uint32_t (&mixing)[SPANS][2], int span,
                                                      uint8_t *to) const
    {
#pragma unroll
        for (int j = 0; j < OCTETS; j++) {
            float queries[OCTET];
            multiply(own.q[j], own.before[j], queries);
            octet keys[SPANS], upper, lower;
#pragma unroll
            for (int column = 0; column < SPANS; column++)
                keys[column] = from_start[column][j][own_lane()];
#pragma unroll
            for (int i = 0; i < OCTET / 2; i++) {
                float acc[BLOCK_PAIR] = {0, 0, queries[2 * i], queries[2 * i + 1]};
#pragma unroll
                for (int column = 0; column < SPANS; column++)
                    mma_bf16(acc, mixing[column], keys[column].pairs[i]);
                upper.pairs[i] = pack_pair<bf16>(acc[OF_KEYS], acc[OF_KEYS + 1]);
                lower.pairs[i] = pack_pair<bf16>(acc[OF_QUERIES], acc[OF_QUERIES + 1]);
            }
            store_octet<2 * CHUNK>(to, 2 * span * SPAN + own_row(), j, upper);
            store_octet<2 * CHUNK>(to, (2 * span + 1) * SPAN + own_row(), j, lower);
        }
    }

    __device__ __forceinline__ void run(const prefill_args<bf16> &args)
    {
        allow_next_launch();
        const chunk_to_solve mine(args.shape, int(blockIdx.x));
        /* Later spans have more work, so the spans rotate among the warps from CTA to CTA. */
        const int span = __shfl_sync(
            ALL_LANES, int((threadIdx.x / WARP_SIZE + mine.chunk + mine.sequence) % SPANS), 0);
        const int token = span * SPAN + own_row();
        token_share own;
        own.load(args, mine.first_token + token, token < mine.tokens);

        uint8_t *const to = solved_chunk(args, mine.sequence, mine.chunk);
        float rows[SPANS][BLOCK_PAIR] = {};
        find_overlaps(own, span, rows);
        decay_keys(own, span, to);
        __syncthreads();
        uint32_t mixing[SPANS][2];
        substitute(rows, span, mixing);
        store_times_values(mixing, span, to + offsetof(chunk_operands, times_values));
        store_times_state(own, mixing, span, to + offsetof(chunk_operands, times_state));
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
