/* Bound by memory bandwidth once the strips fill the GPU (writing h is two thirds of the traffic).
 * With fewer strips it is bound by the serial dependency from chunk to chunk.
 *
 * A warpgroup owns a strip of 64 value indices of one head, and holds that part of the state,
 * transposed, in its fp32 accumulators. At each chunk it rounds the state to bf16 in shared memory.
 * TMA stores that copy as h, while wgmma reads it as an operand of (w S)^T. The corrections, u - w
 * S, come out in the layout of the state update's A operand, so they stay in registers. One
 * producer warp loads k, w and u with TMA, 64 tokens per stage, and computes the decays. */
#include "common/hopper/launch.cuh"
#include "common/hopper/tma.cuh"
#include "common/hopper/wgmma.cuh"
#include "gdn_fwd_h.h"

namespace
{

using bf16 = __nv_bfloat16;
constexpr int TILE = FWD_H_TILE;

struct passing_args {
    CUtensorMap k, w, u, h;
    const float *g;
    fwd_h_shape shape;
};

/* A CTA has STRIPS consumer warpgroups, which share one copy of k and w. */
template <int KEY, int STRIPS, int STAGES> struct block {
    static constexpr int KEY_PANELS = KEY / PANEL_HALVES;
    /* Two warpgroups with 128 accumulators per thread have enough registers only if a whole
     * producer warpgroup gives up its own with setmaxnreg. */
    static constexpr bool MOVES_REGISTERS = KEY == 256 && STRIPS == 2;
    static constexpr int THREADS =
        STRIPS * WARPGROUP_THREADS + (MOVES_REGISTERS ? WARPGROUP_THREADS : WARP_SIZE);

    struct tiles {
        panel<TILE> w[KEY_PANELS], k[KEY_PANELS], u[STRIPS];
    } stages[STAGES];
    panel<KEY> rounded_state[STRIPS];
    struct decays {
        float2 to_chunk_end[TILE / 2];
        float of_chunk;
    } stage_decays[STAGES];
    stage_ring<STAGES> ring;

    __device__ __forceinline__ void produce(const passing_args &args)
    {
        const fwd_h_shape &s = args.shape;
        const int lane = int(threadIdx.x % WARP_SIZE), head = int(blockIdx.y);
        const int first_row = int(blockIdx.z) * s.t, tokens = (s.chunks - 1) * s.chunk;
        const auto g_at = [&](int token) {
            return __ldg(args.g + int64_t(first_row + token) * s.heads + head);
        };
        for (int token = 0; token < tokens; token += TILE) {
            const uint32_t step = uint32_t(token / TILE);
            const float last = g_at(token - token % s.chunk + s.chunk - 1);
            const float2 own = {g_at(token + 2 * lane), g_at(token + 2 * lane + 1)};
            mbarrier &full = ring.acquire(step);
            if (lane == 0) {
                tiles &to = stages[step % STAGES];
                const int row = first_row + token;
                full.arrive_expecting(sizeof to);
                for (int i = 0; i < KEY_PANELS; i++) {
                    load_box(&to.w[i], args.w, full, head * KEY + i * PANEL_HALVES, row);
                    load_box(&to.k[i], args.k, full, head * KEY + i * PANEL_HALVES, row);
                }
                for (int i = 0; i < STRIPS; i++)
                    load_box(&to.u[i], args.u, full, head * s.dv + first_value(i), row);
            }
            decays &to = stage_decays[step % STAGES];
            to.to_chunk_end[lane] = {expf(last - own.x), expf(last - own.y)};
            if (lane == 0)
                to.of_chunk = expf(last);
            full.arrive();
        }
    }

    static __device__ __forceinline__ int first_value(int strip)
    {
        return (int(blockIdx.x) * STRIPS + strip) * TILE;
    }

    static __device__ __forceinline__ int warp_value()
    {
        return int(threadIdx.x / WARP_SIZE % 4) * 16;
    }

    __device__ __forceinline__ void emit(const passing_args &args, int strip, int chunk,
                                         const float (&state)[KEY / 2])
    {
        const bool stores = threadIdx.x % WARPGROUP_THREADS == 0;
        if (stores)
            wait_for_stores_to_read();
        sync_threads(1 + strip, WARPGROUP_THREADS);
#pragma unroll
        for (int j = 0; j < KEY / 16; j++)
            store_fragment<TRANSPOSED>(rounded_state[strip], 16 * j, warp_value(),
                                       pack_fragment<bf16>(&state[8 * j]));
        fence_for_async_reads();
        sync_threads(1 + strip, WARPGROUP_THREADS);
        if (stores) {
            const fwd_h_shape &s = args.shape;
            const int matrix = (int(blockIdx.z) * s.chunks + chunk) * s.heads + int(blockIdx.y);
            store_box(args.h, &rounded_state[strip], first_value(strip), matrix * KEY);
            commit_stores();
        }
    }

    /* Adds 64 tokens to the state. The first step of a chunk also applies the chunk's decay. */
    __device__ __forceinline__ void absorb(int strip, uint32_t step, bool starts_chunk,
                                           float (&state)[KEY / 2])
    {
        const tiles &from = stages[step % STAGES];
        const decays &decay = stage_decays[step % STAGES];
        float recalled[TILE / 2];
        ring.wait_until_full(step);
        wgmma_begin();
#pragma unroll
        for (int j = 0; j < KEY / 16; j++)
            wgmma<bf16>(recalled, down_rows(&rounded_state[strip], j), along_rows(from.w, j),
                        j > 0);
        wgmma_commit();

        const float carried = starts_chunk ? decay.of_chunk : 1;
#pragma unroll
        for (float &element : state)
            element *= carried;
        fragment corrections[TILE / 16];
#pragma unroll
        for (int j = 0; j < TILE / 16; j++)
            corrections[j] = load_fragment<TRANSPOSED>(from.u[strip], 16 * j, warp_value());
        wgmma_wait(recalled);

#pragma unroll
        for (int i = 0; i < TILE / 4; i++) {
            uint32_t &pair = corrections[i / 4].pairs[i % 4];
            const float2 u = unpack_pair<bf16>(pair);
            const float2 factor = decay.to_chunk_end[i / 2 * 4 + threadIdx.x % 4];
            pair = pack_pair<bf16>((u.x - recalled[2 * i]) * factor.x,
                                   (u.y - recalled[2 * i + 1]) * factor.y);
        }
        wgmma_begin(state, corrections);
#pragma unroll
        for (int j = 0; j < TILE / 16; j++)
            wgmma<bf16>(state, corrections[j], down_rows(from.k, j));
        wgmma_commit();
        wgmma_wait(state);
        ring.release_by_each_lane(step);
    }

    __device__ __forceinline__ void consume(const passing_args &args, int strip)
    {
        float state[KEY / 2] = {};
        uint32_t step = 0;
        for (int chunk = 0;; chunk++) {
            emit(args, strip, chunk, state);
            if (chunk + 1 == args.shape.chunks)
                break;
            for (int token = 0; token < args.shape.chunk; token += TILE)
                absorb(strip, step++, token == 0, state);
        }
        wait_for_stores_to_read();
    }

    __device__ __forceinline__ void run(const passing_args &args)
    {
        if (threadIdx.x == 0)
            ring.init(1 + WARP_SIZE, STRIPS * WARPGROUP_THREADS);
        __syncthreads();
        const int warpgroup = warpgroup_index();
        if (warpgroup == STRIPS) {
            if constexpr (MOVES_REGISTERS)
                shrink_registers_to<40>();
            if (threadIdx.x < STRIPS * WARPGROUP_THREADS + WARP_SIZE)
                produce(args);
        } else {
            if constexpr (MOVES_REGISTERS)
                grow_registers_to<232>();
            consume(args, warpgroup);
        }
    }
};

} // namespace

template <int KEY, int STRIPS, int STAGES>
static __global__ void __launch_bounds__(block<KEY, STRIPS, STAGES>::THREADS, 1)
    gdn_fwd_h_strips(const __grid_constant__ passing_args args)
{
    if constexpr (HOPPER_CODE)
        shared_memory_as<block<KEY, STRIPS, STAGES>>().run(args);
}

template <int KEY, int STRIPS, int STAGES> static kb_status launch(kb_call *call)
{
    const kb_tensor *tensors = call->tensors;
    passing_args args;
    args.g = static_cast<const float *>(tensors[G].data);
    const fwd_h_shape &s = args.shape = fwd_h_shape_of(call);
    kb_status status = make_matrix_map(call, &args.k, tensors[K], int64_t(s.heads) * KEY, TILE);
    status =
        status ? status : make_matrix_map(call, &args.w, tensors[W], int64_t(s.heads) * KEY, TILE);
    status =
        status ? status : make_matrix_map(call, &args.u, tensors[U], int64_t(s.heads) * s.dv, TILE);
    status = status ? status : make_matrix_map(call, &args.h, tensors[H], s.dv, KEY);
    using layout = block<KEY, STRIPS, STAGES>;
    const dim3 grid(unsigned(s.dv / (STRIPS * TILE)), unsigned(s.heads), unsigned(s.batch));
    return status ? status
                  : launch_on_hopper(call, gdn_fwd_h_strips<KEY, STRIPS, STAGES>,
                                     {grid, layout::THREADS, sizeof(layout)}, args);
}

/* Two strips per CTA halve the reads of k and w from L2, but pay off only once every SM has
 * work. */
kb_status gdn_fwd_h_warpgroup_per_strip(kb_call *call)
{
    const fwd_h_shape s = fwd_h_shape_of(call);
    const int64_t strips = int64_t(s.batch) * s.heads * (s.dv / TILE);
    const bool paired = s.dv % (2 * TILE) == 0 && strips > call->device->sm_count;
    if (s.dk == 256)
        return paired ? launch<256, 2, 2>(call) : launch<256, 1, 2>(call);
    if (s.dk == 128)
        return paired ? launch<128, 2, 3>(call) : launch<128, 1, 3>(call);
    return paired ? launch<64, 2, 3>(call) : launch<64, 1, 4>(call);
}
