/* Bound by memory bandwidth: a tile's wgmmas take about half as long as its loads and stores.
 * A persistent kernel with one CTA per SM. TMA streams x and prev through the pipeline, one head
 * per stage. A chunk's rows form four bands of 64. One consumer warpgroup takes bands 3 and 0 and
 * the other takes 2 and 1, which are equal parts of the causal triangle. Each keeps its rows of cm
 * and cb in registers for all the heads of a visit (see tiles.cuh). Those rows arrive through the
 * same pipeline, so nearly all of shared memory is left to its stages. */
#include "mamba2_chunk_scan.h"
#include "weights.cuh"

constexpr int TEAM_BLOCKS = 4, PRODUCER_REGISTERS = 40, CONSUMER_REGISTERS = 232;
constexpr int BAND_ROWS = 64, BANDS = TILE_CHUNK / BAND_ROWS, N_PANELS = TILE_N / PANEL_HALVES;
/* A stage holds a head's x and then its prev. */
constexpr int STAGE_PANELS = BANDS + N_PANELS;

/* A visit starts with this many pipeline steps, which load each band's cm and its part of cb. */
constexpr int RESIDENT_STEPS = 3;
static constexpr __host__ __device__ int first_resident_panel(int band)
{
    return band * N_PANELS + band * (band + 1) / 2;
}
static_assert(first_resident_panel(BANDS) == RESIDENT_STEPS * STAGE_PANELS);

struct scan_args {
    CUtensorMap cb, x, cm, prev, out;
    step_tensors steps;
    const uint16_t *skip;
    tile_schedule schedule;
};

struct scan_memory {
    panel<BAND_ROWS> stages[STAGES][STAGE_PANELS];
    panel<FRAGMENT_SIDE> outgoing[CONSUMER_WARPS][1];
    tile_tables tables[STAGES];
    stage_ring<STAGES> ring;
};

__device__ __forceinline__ void fill_with_resident_rows(const scan_args &args, scan_memory &memory,
                                                        uint32_t step, const visit &v, int part)
{
    mbarrier &full = memory.ring.acquire(step);
    if (lane_index() == 0) {
        full.arrive_expecting(sizeof memory.stages[0]);
        for (int i = 0, band = 0; i < STAGE_PANELS; i++) {
            const int index = part * STAGE_PANELS + i;
            while (index >= first_resident_panel(band + 1))
                band++;
            const int column = (index - first_resident_panel(band)) * PANEL_HALVES;
            void *to = &memory.stages[step % STAGES][i];
            if (column < TILE_N)
                load_box(to, args.cm, full, column, v.group, band * BAND_ROWS, v.chunk);
            else
                load_box(to, args.cb, full, column - TILE_N, band * BAND_ROWS,
                         v.chunk * args.schedule.shape.groups + v.group);
        }
    }
    full.arrive();
}

template <typename T>
__device__ __forceinline__ void fill_with_head(const scan_args &args, scan_memory &memory,
                                               uint32_t step, int chunk, int head)
{
    const mamba2_shape &shape = args.schedule.shape;
    const packed_steps packed = args.steps.load(shape, chunk, head);
    const uint16_t skip = __ldg(args.skip + head);
    mbarrier &full = memory.ring.acquire(step);
    if (lane_index() == 0) {
        panel<BAND_ROWS> *stage = memory.stages[step % STAGES];
        full.arrive_expecting(sizeof memory.stages[0]);
        for (int i = 0; i < N_PANELS; i++)
            load_box(stage + BANDS + i, args.prev, full, i * PANEL_HALVES, 0,
                     chunk * shape.heads + head);
        load_box(stage, args.x, full, 0, head, 0, chunk);
        memory.tables[step % STAGES].skip_twice = skip * 0x10001U;
    }
    fill_tables(memory.tables[step % STAGES], lane_steps<T>(packed, shape.chunk));
    full.arrive();
}

template <typename T>
__device__ __forceinline__ void produce(const scan_args &args, scan_memory &memory)
{
    const uint32_t own_stage = warp_index();
    uint32_t step = 0;
    for_each_visit(args.schedule, [&](const visit &v) {
        const int own_part = int((own_stage - step) % STAGES);
        if (own_part < RESIDENT_STEPS)
            fill_with_resident_rows(args, memory, step + own_part, v, own_part);
        step += RESIDENT_STEPS;
        for (int head = v.first_head; head < v.end_head; head += args.schedule.team_blocks, step++)
            if (step % STAGES == own_stage)
                fill_with_head<T>(args, memory, step, v.chunk, head);
    });
}

/* A warp's 16 rows of a band: all of cm, and cb up to the end of the band. */
template <int BAND> struct resident_rows {
    static constexpr int CM_FRAGMENTS = N_PANELS * PANEL_FRAGMENTS;
    static constexpr int CB_FRAGMENTS = (BAND + 1) * PANEL_FRAGMENTS;
    fragment cm[CM_FRAGMENTS], cb[CB_FRAGMENTS];

    __device__ __forceinline__ resident_rows(const scan_memory &memory, uint32_t step, int warp)
    {
#pragma unroll
        for (int i = 0; i < CM_FRAGMENTS + CB_FRAGMENTS; i++) {
            const int index = first_resident_panel(BAND) + i / PANEL_FRAGMENTS;
            const auto &stage = memory.stages[(step + index / STAGE_PANELS) % STAGES];
            (i < CM_FRAGMENTS ? cm[i] : cb[i - CM_FRAGMENTS]) =
                load_fragment<K_MAJOR>(stage[index % STAGE_PANELS], warp * FRAGMENT_SIDE,
                                       i % PANEL_FRAGMENTS * FRAGMENT_SIDE);
        }
    }
};

template <typename T, int BAND>
__device__ __forceinline__ fragment weigh(const resident_rows<BAND> &rows, int index, int warp,
                                          const tile_tables &tables, const float (&row_da)[2])
{
    const int in_band = index - BAND * PANEL_FRAGMENTS, first = index * FRAGMENT_SIDE;
    if (in_band < 0 || in_band < warp)
        return weigh_left<T>(rows.cb[index], tables, first, row_da);
    return in_band == warp ? weigh_diagonal<T>(rows.cb[index], tables, first, row_da) : fragment{};
}

/* The accumulators start as cm * prev. Each batch of weights is computed while the previous batch's
 * wgmmas run. */
template <typename T, int BAND>
__device__ __forceinline__ void sum_band(float (&acc)[TILE_P / 2], const resident_rows<BAND> &rows,
                                         const scan_memory &memory, int stage, int warp)
{
    const panel<BAND_ROWS> *x = memory.stages[stage], *prev = x + BANDS;
    wgmma_begin();
#pragma unroll
    for (int i = 0; i < rows.CM_FRAGMENTS; i++)
        wgmma<T>(acc, rows.cm[i], along_rows(prev, i), i > 0);
    wgmma_commit();

    const tile_tables &tables = memory.tables[stage];
    const int row = BAND * BAND_ROWS + warp * FRAGMENT_SIDE + lane_index() / 4;
    const float row_da[2] = {tables.da[row], tables.da[row + 8]};
#pragma unroll
    for (int first = 0; first < rows.CB_FRAGMENTS; first += PANEL_FRAGMENTS) {
        fragment weights[PANEL_FRAGMENTS];
        if (first > PANEL_FRAGMENTS)
            wgmma_wait<1>(); /* frees the registers of the batch before last */
#pragma unroll
        for (int i = 0; i < PANEL_FRAGMENTS; i++)
            weights[i] = weigh<T>(rows, first + i, warp, tables, row_da);
        if (first == 0) {
            const float of_prev[2] = {decay(0, row_da[0]), decay(0, row_da[1])};
            wgmma_wait(acc);
#pragma unroll
            for (int i = 0; i < TILE_P / 2; i++)
                acc[i] *= of_prev[i / 2 % 2];
            pin(acc);
        }
        wgmma_begin(weights);
#pragma unroll
        for (int i = 0; i < PANEL_FRAGMENTS; i++)
            wgmma<T>(acc, weights[i], down_rows(x, first + i));
        wgmma_commit();
    }
    wgmma_wait(acc);
}

template <typename T>
__device__ __forceinline__ void store_band(const scan_args &args, scan_memory &memory,
                                           const float (&acc)[TILE_P / 2], int band, int chunk,
                                           int head)
{
    const int warp = warp_index() - STAGES, row = band * BAND_ROWS + warp % 4 * FRAGMENT_SIDE;
    store_acc<T>(memory.outgoing[warp], acc,
                 [&](int) { store_box(args.out, memory.outgoing[warp], 0, head, row, chunk); });
}

template <typename T, int LONG_BAND, int SHORT_BAND>
__device__ __forceinline__ void consume(const scan_args &args, scan_memory &memory)
{
    const int warp = warp_index() % 4;
    uint32_t step = 0;
    for_each_visit(args.schedule, [&](const visit &v) {
        for (int part = 0; part < RESIDENT_STEPS; part++)
            memory.ring.wait_until_full(step + part);
        const resident_rows<LONG_BAND> long_rows(memory, step, warp);
        const resident_rows<SHORT_BAND> short_rows(memory, step, warp);
        for (int part = 0; part < RESIDENT_STEPS; part++)
            memory.ring.release_by_each_lane(step++);

        for (int head = v.first_head; head < v.end_head; head += args.schedule.team_blocks) {
            float acc[TILE_P / 2];
            memory.ring.wait_until_full(step);
            sum_band<T>(acc, long_rows, memory, step % STAGES, warp);
            store_band<T>(args, memory, acc, LONG_BAND, v.chunk, head);
            sum_band<T>(acc, short_rows, memory, step % STAGES, warp);
            memory.ring.release_by_each_lane(step++);
            store_band<T>(args, memory, acc, SHORT_BAND, v.chunk, head);
        }
    });
    wait_for_stores_to_read();
}

template <typename T>
static __global__ void __launch_bounds__(THREADS, 1)
    mamba2_rows_in_registers(const __grid_constant__ scan_args args)
{
    if constexpr (HOPPER_CODE) {
        scan_memory &memory = shared_memory_as<scan_memory>();
        if (threadIdx.x == 0)
            memory.ring.init(1 + WARP_SIZE, CONSUMER_WARPS * WARP_SIZE);
        __syncthreads();
        const int warpgroup = warpgroup_index();
        if (warpgroup == 0) {
            shrink_registers_to<PRODUCER_REGISTERS>();
            produce<T>(args, memory);
        } else {
            grow_registers_to<CONSUMER_REGISTERS>();
            if (warpgroup == 1)
                consume<T, 3, 0>(args, memory);
            else
                consume<T, 2, 1>(args, memory);
        }
    }
}

kb_status mamba2_chunk_scan_rows_in_registers(kb_call *call)
{
    scan_args args = {.steps = step_tensors_of(call, DT, DA),
                      .skip = static_cast<const uint16_t *>(call->tensors[SKIP].data),
                      .schedule = schedule_tiles(call, TEAM_BLOCKS)};
    kb_status status = make_matrices_map(call, &args.cb, CB, BAND_ROWS);
    if (status == KB_OK)
        status = make_token_map(call, &args.x, X, TILE_CHUNK);
    if (status == KB_OK)
        status = make_token_map(call, &args.cm, CM, BAND_ROWS);
    if (status == KB_OK)
        status = make_matrices_map(call, &args.prev, PREV, TILE_P);
    if (status == KB_OK)
        status = make_token_map(call, &args.out, OUT, FRAGMENT_SIDE);
    if (status != KB_OK)
        return status;
    const auto kernel = args.schedule.shape.dtype == KB_F16
                            ? mamba2_rows_in_registers<__half>
                            : mamba2_rows_in_registers<__nv_bfloat16>;
    return launch_on_hopper(call, kernel, {args.schedule.blocks(), THREADS, sizeof(scan_memory)},
                            args);
}
