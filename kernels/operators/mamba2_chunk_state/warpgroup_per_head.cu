/* Bound by memory bandwidth: a tile's wgmmas take about 40% as long as its loads and stores.
 * A persistent kernel with one CTA per SM. It keeps a chunk's bm in shared memory while TMA streams
 * x through the pipeline, one head per stage. The warp that fills a stage also computes its tokens'
 * weights, decay * dt. Two consumer warpgroups take alternate heads. Each reads x transposed into
 * registers, scales it by the weights, and multiplies it by bm with wgmma. */
#include "common/mamba2/tiles.cuh"
#include "mamba2_chunk_state.h"

constexpr int TEAM_BLOCKS = 4, N_PANELS = TILE_N / PANEL_HALVES, CONSUMERS_BARRIER = 1;

struct state_args {
    CUtensorMap bm, x, states;
    step_tensors steps;
    tile_schedule schedule;
};

struct state_memory {
    panel<TILE_CHUNK> bm[N_PANELS], x[STAGES];
    panel<FRAGMENT_SIDE> outgoing[CONSUMER_WARPS][N_PANELS];
    uint32_t weight_pairs[STAGES][TILE_CHUNK / 2];
    stage_ring<STAGES> ring;
    mbarrier bm_full;
};

template <typename T>
__device__ __forceinline__ void fill_stage(const state_args &args, state_memory &memory,
                                           uint32_t step, int chunk, int head)
{
    const packed_steps packed = args.steps.load(args.schedule.shape, chunk, head);
    mbarrier &full = memory.ring.acquire(step);
    if (lane_index() == 0) {
        full.arrive_expecting(sizeof memory.x[0]);
        load_box(&memory.x[step % STAGES], args.x, full, 0, head, 0, chunk);
    }
    const lane_steps<T> steps(packed, args.schedule.shape.chunk);
    const float at_end = steps.last_da_of(WARP_SIZE - 1);
#pragma unroll
    for (int i = 0; i < LANE_TOKENS / 2; i++) {
        const float2 weights = weights_at(at_end, steps.da[i], steps.dt[i]);
        memory.weight_pairs[step % STAGES][lane_index() * LANE_TOKENS / 2 + i] =
            pack_pair<T>(weights.x, weights.y);
    }
    full.arrive();
}

template <typename T>
__device__ __forceinline__ void produce(const state_args &args, state_memory &memory)
{
    const uint32_t own_stage = warp_index();
    uint32_t step = 0;
    for_each_visit(args.schedule, [&](const visit &v) {
        for (int head = v.first_head; head < v.end_head; head += args.schedule.team_blocks, step++)
            if (step % STAGES == own_stage)
                fill_stage<T>(args, memory, step, v.chunk, head);
    });
}

/* This warp's 16 columns of x for the `index`th 16 tokens, transposed and scaled by the weights. */
template <typename T>
__device__ __forceinline__ fragment weighed_x(const state_memory &memory, int stage, int index,
                                              int first_column)
{
    fragment x = load_fragment<TRANSPOSED>(memory.x[stage], index * FRAGMENT_SIDE, first_column);
    const uint32_t *weights = &memory.weight_pairs[stage][index * 8 + lane_index() % 4];
#pragma unroll
    for (int i = 0; i < 4; i++)
        x.pairs[i] = multiply_pairs<T>(x.pairs[i], weights[i / 2 * 4]);
    return x;
}

template <typename T>
__device__ __forceinline__ void sum_tile(const state_args &args, state_memory &memory,
                                         uint32_t step, int tile)
{
    constexpr int CHUNK_FRAGMENTS = TILE_CHUNK / FRAGMENT_SIDE, BATCH_FRAGMENTS = 4;
    const int warp = warp_index() - STAGES, first_row = warp % 4 * FRAGMENT_SIDE;
    float acc[TILE_N / 2];
    memory.ring.wait_until_full(step);
#pragma unroll
    for (int first = 0; first < CHUNK_FRAGMENTS; first += BATCH_FRAGMENTS) {
        fragment x[BATCH_FRAGMENTS];
#pragma unroll
        for (int i = 0; i < BATCH_FRAGMENTS; i++)
            x[i] = weighed_x<T>(memory, step % STAGES, first + i, first_row);
        wgmma_begin(x);
#pragma unroll
        for (int i = 0; i < BATCH_FRAGMENTS; i++)
            wgmma<T>(acc, x[i], down_rows(memory.bm, first + i), first + i > 0);
        wgmma_commit();
    }
    memory.ring.release_by_each_lane(step);
    wgmma_wait(acc);
    store_acc<T>(memory.outgoing[warp], acc, [&](int i) {
        store_box(args.states, &memory.outgoing[warp][i], i * PANEL_HALVES, first_row, tile);
    });
}

/* bm has a single buffer, so the consumers stall here. Little is lost: the pipeline of x stays
 * full, and the other SMs use the bandwidth meanwhile. */
__device__ __forceinline__ void replace_bm(const state_args &args, state_memory &memory,
                                           const visit &v, uint32_t visits)
{
    sync_threads(CONSUMERS_BARRIER, CONSUMER_WARPS * WARP_SIZE);
    if (threadIdx.x == WARPGROUP_THREADS) {
        memory.bm_full.arrive_expecting(sizeof memory.bm);
        for (int i = 0; i < N_PANELS; i++)
            load_box(&memory.bm[i], args.bm, memory.bm_full, i * PANEL_HALVES, v.group, 0, v.chunk);
    }
    memory.bm_full.wait(visits % 2);
}

template <typename T>
__device__ __forceinline__ void consume(const state_args &args, state_memory &memory)
{
    const uint32_t own_turn = warpgroup_index() - 1;
    uint32_t step = 0, visits = 0;
    for_each_visit(args.schedule, [&](const visit &v) {
        replace_bm(args, memory, v, visits++);
        for (int head = v.first_head; head < v.end_head; head += args.schedule.team_blocks, step++)
            if (step % 2 == own_turn)
                sum_tile<T>(args, memory, step, v.chunk * args.schedule.shape.heads + head);
    });
    wait_for_stores_to_read();
}

template <typename T>
static __global__ void __launch_bounds__(THREADS, 1)
    mamba2_warpgroup_per_head(const __grid_constant__ state_args args)
{
    if constexpr (HOPPER_CODE) {
        state_memory &memory = shared_memory_as<state_memory>();
        if (threadIdx.x == 0) {
            memory.ring.init(1 + WARP_SIZE, CONSUMER_WARPS / 2 * WARP_SIZE);
            memory.bm_full.init(1);
        }
        __syncthreads();
        if (warpgroup_index() == 0)
            produce<T>(args, memory);
        else
            consume<T>(args, memory);
    }
}

kb_status mamba2_chunk_state_warpgroup_per_head(kb_call *call)
{
    state_args args = {.steps = step_tensors_of(call, DT, DA),
                       .schedule = schedule_tiles(call, TEAM_BLOCKS)};
    kb_status status = make_token_map(call, &args.bm, BM, TILE_CHUNK);
    if (status == KB_OK)
        status = make_token_map(call, &args.x, X, TILE_CHUNK);
    if (status == KB_OK)
        status = make_matrices_map(call, &args.states, STATES, FRAGMENT_SIDE);
    if (status != KB_OK)
        return status;
    const auto kernel = args.schedule.shape.dtype == KB_F16
                            ? mamba2_warpgroup_per_head<__half>
                            : mamba2_warpgroup_per_head<__nv_bfloat16>;
    return launch_on_hopper(call, kernel, {args.schedule.blocks(), THREADS, sizeof(state_memory)},
                            args);
}
