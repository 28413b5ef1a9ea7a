/* The part of the chunked form that passes the state on, in bf16: see bf16_chunks.cuh. With few
 * sequences it is bound by the chain of two dependent products for each chunk, and with many by
 * memory bandwidth.
 *
 * A consumer warpgroup owns a strip of 64 value indices of one sequence, and holds that part of the
 * state, transposed, in its fp32 accumulators. A producer moves everything else by TMA.
 *
 * Each value index has its own scale, by which the accumulators are divided. Before each update,
 * the scale is checked against a bound on the new state, so neither it nor R can overflow fp16. */
#include <cfloat>
#include <utility>

#include "bf16_chunks.cuh"
#include "common/hopper/launch.cuh"
#include "common/hopper/tma.cuh"
#include "common/hopper/wgmma.cuh"
#include "common/lanes.cuh"
#include "common/vectors.cuh"

struct sweep_args {
    CUtensorMap v, out;
    prefill_args<bf16> prefill;
};

constexpr int KEY = CHUNKED_KEY, KEY_STEPS = KEY / 16;

/* Calls visit(accumulator, element) for a thread's part of a strip of a [KEY, dv] matrix. */
template <typename Element, typename Visit>
__device__ __forceinline__ void for_each_element(float (&state)[KEY / 2], Element *strip, int dv,
                                                 Visit visit)
{
    const int thread = int(threadIdx.x % WARPGROUP_THREADS);
    Element *row = strip + (thread % 4 * 2 * dv + thread / 32 * 16 + thread % 32 / 4);
#pragma unroll
    for (int i = 0; i < KEY / 2; i += 4, row += 8 * dv)
#pragma unroll
        for (int e = 0; e < 2; e++) {
            Element *const at = e ? row + dv : row;
            visit(state[i + e], at[0]);
            visit(state[i + e + 2], at[8]);
        }
}

/* A thread has two rows of the accumulators, which it shares with the rest of its quad of lanes. */
constexpr int ROWS = 2, QUAD = 4;

__device__ __forceinline__ int row_of(int accumulator)
{
    return accumulator / 2 % ROWS;
}

/* A factor for each column of a thread's COUNT accumulators. */
template <int COUNT> struct column_factors {
    float4 vectors[COUNT / 8];

    column_factors() = default;

    __device__ __forceinline__ explicit column_factors(const float *from)
    {
#pragma unroll
        for (int j = 0; j < COUNT / 8; j++)
            vectors[j] = load_vector(from + (QUAD * j + threadIdx.x % QUAD) * VECTOR);
    }

    __device__ __forceinline__ float operator[](int accumulator) const
    {
        return element(vectors[accumulator / 8], accumulator / 4 % 2 * 2 + accumulator % 2);
    }
};

/* This lane's part of a row's L1 norm, times `factor`. Takes the first four of every STRIDE
 * accumulators. */
template <int STRIDE, int COUNT>
__device__ __forceinline__ float norm_part(const float (&acc)[COUNT], int row, float factor)
{
    float sums[2] = {};
#pragma unroll
    for (int i = 0; i < COUNT; i += STRIDE)
#pragma unroll
        for (int e = 0; e < 2; e++)
            sums[e] = fmaf(fabsf(acc[i + 2 * row + e]), factor, sums[e]);
    return sums[0] + sums[1];
}

/* The ideal scale is this share of a bound on the elements. The scale in use is at least half the
 * ideal one, so that elements stay below 2^15, and at most MAX_HEADROOM times the ideal one. */
constexpr float SCALE_PER_BOUND = 0x1p-14F, NEW_HEADROOM = 8, MAX_HEADROOM = 1024;

struct scaled_state {
    float acc[KEY / 2];
    float scale[ROWS] = {1, 1};

    /* Sets a row's scale, and returns the factor for its accumulators. The lower limits keep that
     * factor finite when the state vanishes. */
    __device__ __forceinline__ float set_scale(int row, float wanted)
    {
        const float old = scale[row];
        scale[row] = scale_of(fmaxf(wanted, fmaxf(old * FLT_MIN, FLT_MIN)));
        return old * inverse_of(scale[row]);
    }

    __device__ __forceinline__ void rescale(const float (&wanted)[ROWS])
    {
        const float ratios[ROWS] = {set_scale(0, wanted[0]), set_scale(1, wanted[1])};
#pragma unroll
        for (int i = 0; i < KEY / 2; i++)
            acc[i] *= ratios[row_of(i)];
    }

    __device__ __forceinline__ void load(const float *strip, int dv, const float *first_decays)
    {
        for_each_element(acc, strip, dv, [](float &own, const float &s0) { own = __ldg(&s0); });
        const auto *const pairs = reinterpret_cast<const float2 *>(first_decays);
#pragma unroll
        for (int i = 0; i < KEY / 2; i += 2) {
            const float2 decays = __ldg(pairs + threadIdx.x % QUAD + i / 4 * QUAD);
            acc[i] *= decays.x;
            acc[i + 1] *= decays.y;
        }
        rescale({lane_sum<QUAD>(norm_part<4>(acc, 0, SCALE_PER_BOUND)),
                 lane_sum<QUAD>(norm_part<4>(acc, 1, SCALE_PER_BOUND))});
    }

    __device__ __forceinline__ void store(float *strip, int dv)
    {
#pragma unroll
        for (int i = 0; i < KEY / 2; i++)
            acc[i] *= scale[row_of(i)];
        for_each_element(acc, strip, dv, [](float own, float &s1) { s1 = own; });
    }

    /* The ideal scales for the state after this chunk. The values' part of R reaches that state
     * through `to_end`, whose elements are below 2. */
    __device__ __forceinline__ void find_scales(float4 gains, const float (&of_values)[CHUNK],
                                                float (&wanted)[ROWS]) const
    {
        const float gain = gains.x + gains.y + gains.z + gains.w;
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            wanted[row] =
                lane_sum<QUAD>(norm_part<4>(acc, row, SCALE_PER_BOUND) * gain * scale[row] +
                               norm_part<8>(of_values, row, 2 * SCALE_PER_BOUND));
    }

    /* Applies a chunk's decays, and makes room for its update. */
    __device__ __forceinline__ void decay(const column_factors<KEY / 2> &across,
                                          const float (&wanted)[ROWS])
    {
#pragma unroll
        for (int i = 0; i < KEY / 2; i++)
            acc[i] *= across[i];
        /* FLT_MIN is the lowest scale, so it suits a state that has vanished. */
        bool unsuitable = false;
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            unsuitable |= wanted[row] > 2 * scale[row] ||
                          fmaf(wanted[row], MAX_HEADROOM, FLT_MIN) < scale[row];
        if (__any_sync(ALL_LANES, unsuitable))
            rescale({NEW_HEADROOM * wanted[0], NEW_HEADROOM * wanted[1]});
        pin(acc);
    }
};

/* A chunk's R and out: the first product, as a part from the values and a part from the state. */
struct chunk_results {
    float of_values[CHUNK], of_state[CHUNK];
    float state_scale[ROWS];
    column_factors<CHUNK> scales;

    __device__ __forceinline__ void start_values(const chunk_operands &from,
                                                 const panel<CHUNK> &values)
    {
        wgmma_begin();
#pragma unroll
        for (int j = 0; j < MIXING_STEPS; j++)
            wgmma<bf16>(of_values, down_rows(&values, j % TOKEN_STEPS),
                        along_rows(&from.times_values, j), j > 0);
        wgmma_commit();
    }

    /* Starts steps FIRST to END - 1 of the state's part, as one wgmma group. */
    template <int FIRST, int END>
    __device__ __forceinline__ void start_state(const chunk_operands &from,
                                                const fragment (&rounded)[KEY_STEPS])
    {
#pragma unroll
        for (int j = FIRST; j < END; j++)
            wgmma<__half>(of_state, rounded[j], along_rows(from.times_state, j), j > 0);
        wgmma_commit();
    }

    /* Gives the R (`half` 0) or the out (1) of 16 tokens, in the order of a fragment. */
    __device__ __forceinline__ void sum(int step, int half, float (&sums)[8]) const
    {
#pragma unroll
        for (int e = 0; e < 8; e++) {
            const int i = 16 * step + 4 * half + e / 4 * 8 + e % 4;
            sums[e] = fmaf(scales[i] * state_scale[row_of(i)], of_state[i], of_values[i]);
        }
    }
};

__device__ __forceinline__ void start_update(const chunk_operands &from,
                                             const chunk_results &results, scaled_state &state)
{
    fragment corrections[TOKEN_STEPS];
#pragma unroll
    for (int j = 0; j < TOKEN_STEPS; j++) {
        float sums[8];
        results.sum(j, 0, sums);
#pragma unroll
        for (int e = 0; e < 8; e++)
            sums[e] *= inverse_of(state.scale[row_of(e)]);
        corrections[j] = pack_fragment<__half>(sums);
    }
    wgmma_begin(state.acc, corrections);
#pragma unroll
    for (int j = 0; j < TOKEN_STEPS; j++)
        wgmma<__half>(state.acc, corrections[j], down_rows(from.to_end, j));
    wgmma_commit();
}

namespace
{

/* STRIPS consumers share each chunk's operands. */
template <int STRIPS> struct block {
    static constexpr int THREADS = (STRIPS + 1) * WARPGROUP_THREADS;
    /* A chunk's output is stored when its stage is released, and is read while the stage is filled
     * again. So the outputs have one buffer more. */
    static constexpr int STAGES = STRIPS == 1 ? 5 : 4, OUTPUTS = STAGES + 1;

    chunk_operands operands[STAGES];
    panel<CHUNK> values[STAGES][STRIPS], outputs[OUTPUTS][STRIPS];
    stage_ring<STAGES> ring;

    __device__ __forceinline__ void move_data(const sweep_args &args, int sequence, int value)
    {
        prefetch_map(args.v);
        prefetch_map(args.out);
        wait_for_previous_kernel();
        const int chunks = args.prefill.shape.chunks;
        for (int chunk = 0; chunk < chunks + STAGES; chunk++) {
            mbarrier &full = ring.acquire(chunk);
            if (const int done = chunk - STAGES; done >= 0) {
                for (int strip = 0; strip < STRIPS; strip++)
                    store_box(args.out, &outputs[done % OUTPUTS][strip],
                              value + strip * CHUNKED_STRIP, done * CHUNK, sequence);
                commit_stores();
                wait_for_stores_to_read<1>();
            }
            if (chunk < chunks) {
                full.arrive_expecting(BF16_CHUNK_BYTES + sizeof values[0]);
                load_bytes(&operands[chunk % STAGES], solved_chunk(args.prefill, sequence, chunk),
                           BF16_CHUNK_BYTES, full);
                for (int strip = 0; strip < STRIPS; strip++)
                    load_box(&values[chunk % STAGES][strip], args.v, full,
                             value + strip * CHUNKED_STRIP, chunk * CHUNK, sequence);
            }
        }
        wait_for_stores_to_read();
    }

    /* Frees a chunk's stage, and hands its output to TMA. */
    __device__ __forceinline__ void release(int chunk)
    {
        fence_for_async_reads();
        ring.release_by_each_lane(chunk);
    }

    /* The first product. The previous chunk's update may still be running when this is called. */
    __device__ __forceinline__ void find_results(int chunk, int strip, scaled_state &state,
                                                 chunk_results &results)
    {
        const chunk_operands &from = operands[unsigned(chunk) % STAGES];
        const column_factors<KEY / 2> across(from.across);
        const float4 gains = load_vector(from.gains);
        results.start_values(from, values[unsigned(chunk) % STAGES][strip]);
        wgmma_wait<1>(state.acc);
        fragment rounded[KEY_STEPS];
#pragma unroll
        for (int j = 0; j < KEY_STEPS; j++)
            rounded[j] = pack_fragment<__half>(&state.acc[8 * j]);
        wgmma_begin(rounded);
        /* The state decays while wgmma reads its fp16 copy. Spreading that work between two groups
         * of wgmmas measures faster than doing it after them all. */
        constexpr int FIRST_STEPS = 5;
        results.start_state<0, FIRST_STEPS>(from, rounded);
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            results.state_scale[row] = state.scale[row];
        if (chunk > 0)
            release(chunk - 1);
        wgmma_wait<1>(results.of_values);
        float wanted[ROWS];
        state.find_scales(gains, results.of_values, wanted);
        results.start_state<FIRST_STEPS, KEY_STEPS>(from, rounded);
        state.decay(across, wanted);
        results.scales = column_factors<CHUNK>(from.scales);
        wgmma_wait(results.of_state);
    }

    /* Starts the second product, and stores the output while that runs. */
    __device__ __forceinline__ void use_results(int chunk, int strip, scaled_state &state,
                                                const chunk_results &results)
    {
        start_update(operands[unsigned(chunk) % STAGES], results, state);
#pragma unroll
        for (int j = 0; j < TOKEN_STEPS; j++) {
            float out[8];
            results.sum(j, 1, out);
            store_fragment<TRANSPOSED>(outputs[unsigned(chunk) % OUTPUTS][strip], 16 * j,
                                       int(threadIdx.x % WARPGROUP_THREADS) / WARP_SIZE * 16,
                                       pack_fragment<bf16>(out));
        }
    }

    __device__ __forceinline__ void consume(const prefill_args<bf16> &args, int sequence, int value,
                                            int strip)
    {
        const prefill_shape &s = args.shape;
        const int64_t first = int64_t(sequence) * KEY * s.dv + value;
        scaled_state state;
        state.load(args.s0 + first, s.dv, args.decay + int64_t(sequence) * s.t * KEY);
        ring.wait_until_full(0);
        chunk_results results;
        /* The loop turns where no wgmma is pending. Otherwise ptxas would serialise them all. */
        find_results(0, strip, state, results);
        for (int chunk = 1; chunk < s.chunks; chunk++) {
            use_results(chunk - 1, strip, state, results);
            ring.wait_until_full(chunk);
            find_results(chunk, strip, state, results);
        }
        use_results(s.chunks - 1, strip, state, results);
        wgmma_wait(state.acc);
        release(s.chunks - 1);
        state.store(args.s1 + first, s.dv);
    }

    __device__ __forceinline__ void run(const sweep_args &args)
    {
        if (threadIdx.x == 0)
            ring.init(1, STRIPS * WARPGROUP_THREADS);
        __syncthreads();
        const int ctas = args.prefill.shape.dv / (STRIPS * CHUNKED_STRIP),
                  sequence = int(blockIdx.x) / ctas;
        const int value = int(blockIdx.x) % ctas * STRIPS * CHUNKED_STRIP,
                  warpgroup = warpgroup_index();
        if (warpgroup < STRIPS) {
            if constexpr (STRIPS > 1)
                grow_registers_to<232>();
            consume(args.prefill, sequence, value + warpgroup * CHUNKED_STRIP, warpgroup);
        } else {
            if constexpr (STRIPS > 1)
                shrink_registers_to<40>();
            if (uniform(threadIdx.x / WARP_SIZE) == STRIPS * WARPGROUP_THREADS / WARP_SIZE &&
                is_elected_lane())
                move_data(args, sequence, value);
        }
    }
};

} // namespace

template <int STRIPS>
static __global__ void __launch_bounds__(block<STRIPS>::THREADS, 1)
    gdn_prefill_chunks_sweep_bf16(const __grid_constant__ sweep_args args)
{
    if constexpr (HOPPER_CODE)
        shared_memory_as<block<STRIPS>>().run(args);
}

template <int STRIPS> static kb_status launch(kb_call *call, const sweep_args &args, int strips)
{
    const launch_shape shape = {.grid = unsigned(strips / STRIPS),
                                .threads = block<STRIPS>::THREADS,
                                .shared_bytes = sizeof(block<STRIPS>),
                                .starts_early = true};
    return launch_on_hopper(call, gdn_prefill_chunks_sweep_bf16<STRIPS>, shape, args);
}

kb_status gdn_prefill_sweep_bf16(kb_call *call)
{
    sweep_args args = {.prefill = prefill_args_of<bf16>(call)};
    const prefill_shape &s = args.prefill.shape;
    for (const auto &[map, tensor] : {std::pair{&args.v, V}, {&args.out, OUT}}) {
        const kb_status status = make_tensor_map(
            call, map, call->tensors[tensor].data, KB_BF16,
            {{s.dv, 1, CHUNKED_STRIP}, {s.t, s.dv, CHUNK}, {s.sequences, int64_t(s.t) * s.dv, 1}});
        if (status != KB_OK)
            return status;
    }
    /* A strip's chain is shortest with an SM to itself. */
    const int strips = s.sequences * (s.dv / CHUNKED_STRIP);
    const bool in_pairs = strips > call->device->sm_count && s.dv % (2 * CHUNKED_STRIP) == 0;
    return in_pairs ? launch<2>(call, args, strips) : launch<1>(call, args, strips);
}
