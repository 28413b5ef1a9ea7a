/* The part of the chunked form that passes the state on, in fp32: see chunks.cuh. Bound by the
 * chain of dependent wgmmas from chunk to chunk.
 *
 * One consumer warpgroup owns a strip of 64 value indices of one sequence, and holds that part of
 * the state, transposed, in its fp32 accumulators. Each wgmma's result then has the layout of the
 * next one's A operand, so the chain stays in registers. Two producer warpgroups prepare the B
 * operands of alternate chunks, with one thread per channel running along the tokens. */
#include "common/hopper/launch.cuh"
#include "common/hopper/tma.cuh"
#include "common/hopper/wgmma.cuh"
#include "fp32_chunks.cuh"

namespace
{

constexpr int KEY = CHUNKED_KEY, STAGES = 3, PRODUCERS = 2;
constexpr int THREADS = (1 + PRODUCERS) * WARPGROUP_THREADS;
static_assert(KEY == WARPGROUP_THREADS);

/* One stage: a chunk's B operands. In from_start and to_end, each row is a channel. */
struct operands {
    panel<KEY> from_start[PARTS]; /* k and then q, decayed from the chunk's start */
    panel<KEY> to_end;            /* k's high and low parts, decayed to the chunk's end */
    mixing mix;
    float across[KEY]; /* the whole chunk's decay */
};

/* One channel of one chunk. Tokens past the end of the prompt get k = 0 and decay = 1, which leave
 * the state unchanged. */
struct channel {
    float k[CHUNK], q[CHUNK], decay[CHUNK];

    template <bool WHOLE>
    __device__ __forceinline__ void load(const prefill_args<float> &args, int64_t first, int tokens)
    {
#pragma unroll
        for (int i = 0; i < CHUNK; i++) {
            const bool exists = WHOLE || i < tokens;
            decay[i] = exists ? __ldg(args.decay + first + i * KEY) : 1;
            k[i] = exists ? __ldg(args.k + first + i * KEY) : 0;
            q[i] = exists ? __ldg(args.q + first + i * KEY) : 0;
        }
    }

    __device__ __forceinline__ void decay_from_start(operands &to, int row) const
    {
        float product = 1;
#pragma unroll
        for (int piece = 0; piece < CHUNK / PIECE; piece++) {
            float keys[PIECE], queries[PIECE];
#pragma unroll
            for (int j = 0; j < PIECE; j++) {
                product *= decay[piece * PIECE + j];
                keys[j] = k[piece * PIECE + j] * product;
                queries[j] = q[piece * PIECE + j] * product;
            }
            store_split<KEY>(to.from_start, row, piece, keys);
            store_split<KEY>(to.from_start, row, CHUNK / PIECE + piece, queries);
        }
        to.across[row] = product;
    }

    __device__ __forceinline__ void decay_to_end(operands &to, int row) const
    {
        float product = 1;
#pragma unroll
        for (int piece = CHUNK / PIECE - 1; piece >= 0; piece--) {
            float keys[PIECE];
#pragma unroll
            for (int j = PIECE - 1; j >= 0; j--) {
                keys[j] = k[piece * PIECE + j] * product;
                product *= decay[piece * PIECE + j];
            }
            fragment parts[PARTS];
            split(keys, parts);
            store_piece(&to.to_end, row, piece, parts[HIGH]);
            store_piece(&to.to_end, row, CHUNK / PIECE + piece, parts[LOW]);
        }
    }
};

/* Moves a thread's transposed accumulators to and from a strip of a matrix with `dv` columns. The
 * thread's two accumulator rows are mapped to adjacent value indices, so that it moves float2s. */
struct strip_share {
    int value, dv;

    static __device__ __forceinline__ int row_of(int i)
    {
        return i / 2 * 8 + int(threadIdx.x % 4) * 2 + i % 2;
    }

    template <int ROWS>
    __device__ __forceinline__ void load(const float *matrix, int rows, float *acc) const
    {
#pragma unroll
        for (int i = 0; i < ROWS / 4; i++) {
            const auto *from = reinterpret_cast<const float2 *>(matrix + (row_of(i) * dv + value));
            const float2 pair = row_of(i) < rows ? __ldg(from) : float2{};
            acc[i / 2 * 4 + i % 2] = pair.x;
            acc[i / 2 * 4 + i % 2 + 2] = pair.y;
        }
    }

    template <int ROWS>
    __device__ __forceinline__ void store(float *matrix, int rows, const float *acc) const
    {
#pragma unroll
        for (int i = 0; i < ROWS / 4; i++)
            if (row_of(i) < rows)
                *reinterpret_cast<float2 *>(matrix + (row_of(i) * dv + value)) = {
                    acc[i / 2 * 4 + i % 2], acc[i / 2 * 4 + i % 2 + 2]};
    }
};

template <int COUNT, orientation HOW>
__device__ __forceinline__ void wgmma_split(float (&acc)[COUNT], const fragment (&a)[PARTS],
                                            operand<HOW> high, operand<HOW> low, bool add = true)
{
    wgmma<__nv_bfloat16>(acc, a[LOW], high, add);
    wgmma<__nv_bfloat16>(acc, a[HIGH], low);
    wgmma<__nv_bfloat16>(acc, a[HIGH], high);
}

/* A thread's accumulators for one chunk's tokens. `acc` holds two such sets. The first is K S,
 * which later becomes the corrections R. The second is the output. */
constexpr int TOKEN_SUMS = CHUNK / 2;

/* Computes K S and Q S. Also decays the state, while wgmma reads its bf16 copy. */
__device__ __forceinline__ void read_state(const operands &from, float (&state)[KEY / 2],
                                           float (&acc)[2 * TOKEN_SUMS])
{
    fragment parts[KEY / 16][PARTS];
#pragma unroll
    for (int j = 0; j < KEY / 16; j++) {
        split(&state[PIECE * j], parts[j]);
        wgmma_begin(parts[j]);
        wgmma_split(acc, parts[j], down_rows(&from.from_start[HIGH], j),
                    down_rows(&from.from_start[LOW], j), j > 0);
    }
    wgmma_commit();
#pragma unroll
    for (int i = 0; i < KEY / 2; i++)
        state[i] *= from.across[strip_share::row_of(i / 4 * 2 + i % 2)];
    pin(state);
    wgmma_wait(acc);
}

__device__ __forceinline__ void start_mixing(const operands &from, float (&values)[TOKEN_SUMS],
                                             float (&acc)[2 * TOKEN_SUMS])
{
#pragma unroll
    for (int i = 0; i < TOKEN_SUMS; i++) {
        values[i] -= acc[i];
        acc[i] = 0;
    }
    fragment parts[2][PARTS];
    split(&values[0], parts[0]);
    split(&values[PIECE], parts[1]);
    wgmma_begin(acc, parts[0], parts[1]);
#pragma unroll
    for (int j = 0; j < 2; j++)
        wgmma_split(acc, parts[j], down_rows(&from.mix.parts[HIGH], j),
                    down_rows(&from.mix.parts[LOW], j));
    wgmma_commit();
}

__device__ __forceinline__ void start_update(const operands &from, const float *corrections,
                                             float (&state)[KEY / 2])
{
    fragment parts[2][PARTS];
    split(&corrections[0], parts[0]);
    split(&corrections[PIECE], parts[1]);
    wgmma_begin(state, parts[0], parts[1]);
#pragma unroll
    for (int j = 0; j < 2; j++)
        wgmma_split(state, parts[j], along_rows(&from.to_end, j), along_rows(&from.to_end, 2 + j));
    wgmma_commit();
}

struct block {
    operands stages[STAGES];
    stage_ring<STAGES> ring;

    __device__ __forceinline__ void produce(const prefill_args<float> &args, int sequence,
                                            int first_chunk)
    {
        const prefill_shape &s = args.shape;
        const int row = int(threadIdx.x % WARPGROUP_THREADS);
        for (int chunk = first_chunk; chunk < s.chunks; chunk += PRODUCERS) {
            const int64_t first = (int64_t(sequence) * s.t + chunk * CHUNK) * KEY + row;
            const int tokens = s.t - chunk * CHUNK;
            channel own;
            if (tokens >= CHUNK)
                own.load<true>(args, first, tokens);
            else
                own.load<false>(args, first, tokens);
            mbarrier &full = ring.acquire(chunk);
            operands &to = stages[chunk % STAGES];
            if (row == 0) {
                full.arrive_expecting(sizeof to.mix);
                load_bytes(&to.mix, solved_chunk(args, sequence, chunk), sizeof to.mix, full);
            }
            own.decay_from_start(to, row);
            own.decay_to_end(to, row);
            fence_for_async_reads();
            full.arrive();
        }
    }

    __device__ __forceinline__ void consume(const prefill_args<float> &args, int sequence,
                                            int strip)
    {
        const prefill_shape &s = args.shape;
        const strip_share own = {strip * CHUNKED_STRIP + int(threadIdx.x / 4) * 2, s.dv};
        const int64_t matrix = int64_t(sequence) * KEY * s.dv;
        int64_t first = int64_t(sequence) * s.t * s.dv;
        float state[KEY / 2], values[TOKEN_SUMS];
        own.load<KEY>(args.s0 + matrix, KEY, state);
        own.load<CHUNK>(args.v + first, s.t, values);
        for (int chunk = 0; chunk < s.chunks; chunk++, first += CHUNK * s.dv) {
            const operands &from = stages[chunk % STAGES];
            const int tokens = s.t - chunk * CHUNK;
            float acc[2 * TOKEN_SUMS];
            ring.wait_until_full(chunk);
            /* If this wait is at the end of the loop body, ptxas serialises the next wgmmas. */
            wgmma_wait(state);
            if (chunk > 0)
                ring.release_by_each_lane(chunk - 1);
            read_state(from, state, acc);
            start_mixing(from, values, acc);
            own.load<CHUNK>(args.v + first + CHUNK * s.dv, tokens - CHUNK, values);
            wgmma_wait(acc);
            start_update(from, acc, state);
            own.store<CHUNK>(args.out + first, tokens, &acc[TOKEN_SUMS]);
        }
        wgmma_wait(state);
        own.store<KEY>(args.s1 + matrix, KEY, state);
    }

    __device__ __forceinline__ void run(const prefill_args<float> &args)
    {
        if (threadIdx.x == 0)
            ring.init(1 + WARPGROUP_THREADS, WARPGROUP_THREADS);
        __syncthreads();
        const int strips = args.shape.dv / CHUNKED_STRIP, sequence = int(blockIdx.x) / strips;
        const int warpgroup = warpgroup_index();
        if (warpgroup > 0) {
            shrink_registers_to<136>();
            produce(args, sequence, warpgroup - 1);
        } else {
            grow_registers_to<232>();
            consume(args, sequence, int(blockIdx.x) % strips);
        }
    }
};

} // namespace

static __global__ void __launch_bounds__(THREADS, 1)
    gdn_prefill_chunks_sweep(const __grid_constant__ prefill_args<float> args)
{
    if constexpr (HOPPER_CODE)
        shared_memory_as<block>().run(args);
}

kb_status gdn_prefill_sweep_fp32(kb_call *call)
{
    const prefill_args<float> args = prefill_args_of<float>(call);
    const dim3 grid(unsigned(args.shape.sequences * (args.shape.dv / CHUNKED_STRIP)));
    return launch_on_hopper(call, gdn_prefill_chunks_sweep, {grid, THREADS, sizeof(block)}, args);
}
