/* The part of the chunked form that passes the state on, in bf16: see bf16_chunks.cuh. With few
 * sequences it is bound by the chain of two dependent products for each chunk, and with many by
 * memory bandwidth.
 *
 * A consumer warpgroup owns a strip of 64 value indices of one sequence, and holds that part of the
 * state, transposed, in its fp32 accumulators. One more warp moves everything else by TMA. */
#include <utility>

#include "bf16_chunks.cuh"
#include "common/hopper/launch.cuh"
#include "common/hopper/tma.cuh"
#include "common/hopper/wgmma.cuh"
#include "common/vectors.cuh"

struct sweep_args {
    CUtensorMap v, out;
    prefill_args<bf16> prefill;
};

constexpr int KEY = CHUNKED_KEY;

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

/* Packs the R (`half` 0) or the out (1) of 16 tokens. */
__device__ __forceinline__ fragment pack_results(const float (&results)[CHUNK], int step, int half)
{
    const float *first = &results[16 * step + 4 * half], *second = first + 8;
    return {pack_pair<bf16>(first[0], first[1]), pack_pair<bf16>(first[2], first[3]),
            pack_pair<bf16>(second[0], second[1]), pack_pair<bf16>(second[2], second[3])};
}

/* The wgmmas of the values come first, and run while the state is rounded to bf16. */
__device__ __forceinline__ void start_results(const chunk_operands &from,
                                              const panel<CHUNK> &values,
                                              const float (&state)[KEY / 2],
                                              float (&results)[CHUNK])
{
    wgmma_begin();
#pragma unroll
    for (int j = 0; j < 2; j++)
        wgmma<bf16>(results, down_rows(&values, j), down_rows(&from.times_values, j), j > 0);
    fragment rounded[KEY / 16];
#pragma unroll
    for (int j = 0; j < KEY / 16; j++)
        rounded[j] = pack_fragment<bf16>(&state[8 * j]);
    wgmma_begin(rounded);
#pragma unroll
    for (int j = 0; j < KEY / 16; j++)
        wgmma<bf16>(results, rounded[j], along_rows(from.times_state, j));
    wgmma_commit();
}

__device__ __forceinline__ void decay(const float4 (&across)[KEY / 16], float (&state)[KEY / 2])
{
#pragma unroll
    for (int i = 0; i < KEY / 2; i++)
        state[i] *= element(across[i / 8], i / 4 % 2 * 2 + i % 2);
    pin(state);
}

__device__ __forceinline__ void start_update(const chunk_operands &from,
                                             const float (&results)[CHUNK], float (&state)[KEY / 2])
{
    fragment corrections[2] = {pack_results(results, 0, 0), pack_results(results, 1, 0)};
    wgmma_begin(state, corrections);
#pragma unroll
    for (int j = 0; j < 2; j++)
        wgmma<bf16>(state, corrections[j], down_rows(from.to_end, j));
    wgmma_commit();
}

namespace
{

/* STRIPS consumers share each chunk's operands. */
template <int STRIPS> struct block {
    static constexpr int THREADS = STRIPS * WARPGROUP_THREADS + WARP_SIZE;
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

    __device__ __forceinline__ void consume(const prefill_args<bf16> &args, int sequence, int value,
                                            int strip)
    {
        const prefill_shape &s = args.shape;
        const int64_t first = int64_t(sequence) * KEY * s.dv + value;
        float state[KEY / 2];
        for_each_element(state, args.s0 + first, s.dv,
                         [](float &own, const float &s0) { own = __ldg(&s0); });
        ring.wait_until_full(0);
        for (int chunk = 0; chunk < s.chunks; chunk++) {
            const chunk_operands &from = operands[unsigned(chunk) % STAGES];
            float4 across[KEY / 16];
#pragma unroll
            for (int j = 0; j < KEY / 16; j++)
                across[j] = reinterpret_cast<const float4 *>(from.across)[4 * j + threadIdx.x % 4];
            wgmma_wait(state);
            float results[CHUNK];
            start_results(from, values[unsigned(chunk) % STAGES][strip], state, results);
            /* The state decays while wgmma reads its bf16 copy. The branches on either side keep
             * ptxas from moving that work onto the chain. */
            if (chunk > 0)
                release(chunk - 1);
            decay(across, state);
            if (chunk + 1 < s.chunks)
                ring.wait_until_full(chunk + 1);
            wgmma_wait(results);
            start_update(from, results, state);
#pragma unroll
            for (int j = 0; j < 2; j++)
                store_fragment<TRANSPOSED>(outputs[unsigned(chunk) % OUTPUTS][strip], 16 * j,
                                           int(threadIdx.x % WARPGROUP_THREADS) / WARP_SIZE * 16,
                                           pack_results(results, j, 1));
        }
        wgmma_wait(state);
        release(s.chunks - 1);
        for_each_element(state, args.s1 + first, s.dv, [](float own, float &s1) { s1 = own; });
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
        if (warpgroup < STRIPS)
            consume(args.prefill, sequence, value + warpgroup * CHUNKED_STRIP, warpgroup);
        else if (is_elected_lane())
            move_data(args, sequence, value);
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
