/* Bound by the tensor cores at large shapes, and at small ones by the latency of the first loads
 * and the last stores.
 *
 * A persistent kernel: each CTA takes every gridDim.x-th tile in the order of tile_order.cuh. One
 * producer warp finds the tiles and loads a and b with TMA, 64 of k per stage. Each consumer
 * warpgroup multiplies 64 rows with wgmma. Rows past the end of a group are computed but not
 * stored. A finished tile is rounded, kept in registers, and stored one panel at a time during the
 * next tile's main loop.
 *
 * With the largest tile, two CTAs run in lockstep as a cluster. Where their tiles need the same
 * columns of b, each CTA multicasts half of them. At large shapes the clock falls as the power
 * rises, even within one launch. So saving traffic saves time, even where its latency was already
 * hidden. */
#include <algorithm>

#include "common/hopper/launch.cuh"
#include "common/hopper/multicast.cuh"
#include "common/hopper/wgmma.cuh"
#include "common/prefetch.cuh"
#include "pacing.cuh"
#include "tile_store.cuh"

namespace
{

constexpr int STEP = PANEL_HALVES, WARPGROUP_ROWS = 64;

/* If a and b come to no more than this per CTA, they are prefetched into L2 while the offsets
 * load. */
constexpr int64_t MAX_PREFETCHED_BYTES = 64 * 1024;

struct prefetch_range {
    const uint8_t *data;
    uint32_t bytes, block_bytes;
};

struct product_args {
    CUtensorMap a, b, c;
    const int32_t *offsets;
    uint16_t *c_data; /* beside what the prologue reads, or the epilogue would miss the cache */
    gemm_shape shape;
    int steps;
    prefetch_range early[2];
};

template <typename T, int WARPGROUPS, int COLUMNS, int STAGES, int CLUSTER> struct block {
    static constexpr int ROWS = WARPGROUPS * WARPGROUP_ROWS, PANELS = COLUMNS / PANEL_HALVES;
    static constexpr int WARPS = WARPGROUPS * WARPGROUP_THREADS / WARP_SIZE;
    /* Two warpgroups with 128 accumulators per thread have enough registers only if a whole
     * producer warpgroup gives up its own with setmaxnreg. */
    static constexpr bool MOVES_REGISTERS = WARPGROUPS == 2;
    static constexpr int THREADS =
        WARPS * WARP_SIZE + (MOVES_REGISTERS ? WARPGROUP_THREADS : WARP_SIZE);

    struct operands {
        panel<WARPGROUP_ROWS> a[WARPGROUPS];
        panel<STEP> b[PANELS];
    } stages[STAGES];
    panel<WARP_ROWS> outgoing[WARPS];
    tile_place places[STAGES]; /* the tile that each stage belongs to */
    stage_ring<STAGES> ring;

    __device__ __forceinline__ void load_step(const product_args &args, uint32_t step,
                                              tile_place at, int term, bool shares_b)
    {
        mbarrier &full = ring.acquire(step);
        if (!is_elected_lane())
            return;
        operands &to = stages[step % STAGES];
        places[step % STAGES] = at;
        full.arrive_expecting(sizeof to);
        load_box(to.a, args.a, full, term, at.row);
        if (CLUSTER > 1 && shares_b) {
            for (int i = 0; i < PANELS / CLUSTER; i++) {
                const int own = int(blockIdx.x % CLUSTER) * (PANELS / CLUSTER) + i;
                multicast_box<CLUSTER>(&to.b[own], args.b, full, at.column + own * PANEL_HALVES,
                                       term, at.matrix);
            }
        } else {
            for (int i = 0; i < PANELS; i++)
                load_box(&to.b[i], args.b, full, at.column + i * PANEL_HALVES, term, at.matrix);
        }
    }

    __device__ __forceinline__ void announce_end(uint32_t step)
    {
        mbarrier &full = ring.acquire(step);
        if (is_elected_lane()) {
            places[step % STAGES].rows = NO_TILE;
            full.arrive();
        }
        for (int later = 1; CLUSTER > 1 && later < STAGES; later++)
            ring.acquire(step + later); /* Stay until the other CTA's last releases arrive. */
    }

    __device__ __forceinline__ void produce(const product_args &args)
    {
        const int rank = int(blockIdx.x % CLUSTER);
        tile_order<ROWS, COLUMNS> order(args.offsets, args.shape);
        uint32_t step = 0;
        const bool paces = CLUSTER > 1 && rank == 0;
        bool backwards = false;
        for (int index = int(blockIdx.x) - rank;; index += int(gridDim.x)) {
            const tile_place first = order.find(index);
            if (first.rows == NO_TILE)
                break;
            tile_place second = CLUSTER > 1 ? order.find(index + 1) : first;
            if (second.rows == NO_TILE) /* A dummy tile, to keep the cluster in lockstep. */
                second = {first.row, first.column, first.matrix, 0};
            const bool shares_b = first.column == second.column && first.matrix == second.matrix;
            for (int i = 0; i < args.steps; i++) {
                if (paces)
                    keep_pace(blockIdx.x / CLUSTER, step);
                load_step(args, step++, rank == 0 ? first : second,
                          (backwards ? args.steps - 1 - i : i) * STEP, shares_b);
            }
            /* Alternate the direction along k, so that the next tile starts with data still in
             * L2. */
            backwards = !backwards;
        }
        if (paces)
            stop_pacing(blockIdx.x / CLUSTER);
        announce_end(step);
    }

    __device__ __forceinline__ void release(uint32_t step)
    {
        if constexpr (CLUSTER > 1)
            release_in_cluster<CLUSTER>(ring, step);
        else
            ring.release(step);
    }

    /* Only the lane that releases this CTA's stage reads it, or Compute Sanitizer reports a
     * race. */
    __device__ __forceinline__ tile_place place_of(uint32_t step) const
    {
        const int reader = int(blockIdx.x % CLUSTER);
        tile_place at = {};
        if (int(threadIdx.x % WARP_SIZE) == reader)
            at = places[step % STAGES];
        const auto shared = [=](int own) { return __shfl_sync(0xFFFFFFFFU, own, reader); };
        return {shared(at.row), shared(at.column), shared(at.matrix), shared(at.rows)};
    }

    __device__ __forceinline__ void start_products(int warpgroup, uint32_t step, bool add,
                                                   float (&acc)[COLUMNS / 2])
    {
        const operands &from = stages[step % STAGES];
        wgmma_begin(acc);
#pragma unroll
        for (int j = 0; j < STEP / 16; j++)
            wgmma<T>(acc, along_rows(&from.a[warpgroup], j), down_rows(from.b, j), add || j > 0);
        wgmma_commit();
    }

    /* Leaves this step's wgmmas in flight. Waits for the previous step's, and releases its
     * stage. */
    __device__ __forceinline__ void add_step(int warpgroup, uint32_t step,
                                             float (&acc)[COLUMNS / 2])
    {
        ring.wait_until_full(step);
        start_products(warpgroup, step, true, acc);
        wgmma_wait<1>();
        release(step - 1);
    }

    __device__ __forceinline__ void consume(const product_args &args, int warpgroup)
    {
        float acc[COLUMNS / 2] = {};
        fragment rounded[COLUMNS / 16] = {};
        panel<WARP_ROWS> &through = outgoing[uniform(threadIdx.x / WARP_SIZE)];
        tile_place finished = {};
        for (uint32_t first = 0;; first += args.steps) {
            ring.wait_until_full(first);
            const tile_place current = place_of(first);
            if (__any_sync(0xFFFFFFFFU, current.rows == NO_TILE))
                break;
            start_products(warpgroup, first, false, acc);
            int done = 1;
#pragma unroll
            for (int i = 0; i < PANELS; i++) {
                if (first > 0)
                    store_in_background(args.c, finished, i, rounded, through);
#pragma unroll 1
                for (; done * PANELS < (i + 1) * args.steps; done++)
                    add_step(warpgroup, first + done, acc);
            }
            wgmma_wait(acc);
            release(first + args.steps - 1);
#pragma unroll
            for (int j = 0; j < COLUMNS / 16; j++)
                rounded[j] = pack_fragment<T>(&acc[8 * j]);
            finished = current;
        }
        wait_for_stores_to_read();
#pragma unroll
        for (int i = 0; i < PANELS; i++)
            store_at_once(args.c_data, args.shape.n, finished, i, rounded, through);
    }

    static __device__ __forceinline__ void prefetch_share(const prefetch_range &range)
    {
        const uint32_t first = blockIdx.x * range.block_bytes;
        if (first < range.bytes)
            prefetch_to_l2(range.data + first, min(range.block_bytes, range.bytes - first));
    }

    /* Three warps share the prologue, so that their cache misses overlap. */
    __device__ __forceinline__ void start(const product_args &args)
    {
        if (threadIdx.x == 0) {
            ring.init(1, CLUSTER * WARPS);
        } else if (threadIdx.x == WARP_SIZE) {
            asm volatile("prefetch.global.L2 [%0];" ::"l"(args.offsets));
            prefetch_map(args.a);
            prefetch_map(args.b);
            prefetch_map(args.c);
        } else if (threadIdx.x == 2 * WARP_SIZE) {
            for (const prefetch_range &range : args.early)
                prefetch_share(range);
        }
        if constexpr (CLUSTER > 1)
            publish_barriers_to_cluster();
        else
            __syncthreads();
    }

    __device__ __forceinline__ void run(const product_args &args)
    {
        start(args);
        const int warpgroup = warpgroup_index();
        if (warpgroup == WARPGROUPS) {
            if constexpr (MOVES_REGISTERS)
                shrink_registers_to<40>();
            if (uniform(threadIdx.x / WARP_SIZE) == WARPS)
                produce(args);
        } else {
            if constexpr (MOVES_REGISTERS)
                grow_registers_to<232>();
            consume(args, warpgroup);
        }
    }
};

prefetch_range share_among(unsigned blocks, const kb_tensor &tensor)
{
    const uint32_t bytes = uint32_t(2 * kb_element_count(&tensor)), line = 128;
    return {static_cast<const uint8_t *>(tensor.data), bytes, (bytes / blocks / line + 1) * line};
}

} // namespace

template <typename T, int WARPGROUPS, int COLUMNS, int STAGES, int CLUSTER>
static __global__ void __launch_bounds__(block<T, WARPGROUPS, COLUMNS, STAGES, CLUSTER>::THREADS, 1)
    grouped_gemm_tiles(const __grid_constant__ product_args args)
{
    if constexpr (HOPPER_CODE)
        shared_memory_as<block<T, WARPGROUPS, COLUMNS, STAGES, CLUSTER>>().run(args);
}

template <typename T, int WARPGROUPS, int COLUMNS, int STAGES, int CLUSTER>
static kb_status launch(kb_call *call)
{
    using layout = block<T, WARPGROUPS, COLUMNS, STAGES, CLUSTER>;
    const kb_tensor &a = call->tensors[A], &b = call->tensors[B];
    const gemm_shape s = gemm_shape_of(call);
    product_args args = {.offsets = static_cast<const int32_t *>(call->tensors[OFFSETS].data),
                         .c_data = static_cast<uint16_t *>(call->tensors[C].data),
                         .shape = s,
                         .steps = (s.k + STEP - 1) / STEP};

    const int64_t max_tiles =
        int64_t(s.m / layout::ROWS + s.groups) * ((s.n + COLUMNS - 1) / COLUMNS);
    const unsigned blocks =
        CLUSTER * unsigned(std::min<int64_t>((max_tiles + CLUSTER - 1) / CLUSTER,
                                             call->device->sm_count / CLUSTER));
    if (2 * (kb_element_count(&a) + kb_element_count(&b)) <= blocks * MAX_PREFETCHED_BYTES) {
        args.early[0] = share_among(blocks, a);
        args.early[1] = share_among(blocks, b);
    }

    kb_status status = make_matrix_map(call, &args.a, a, s.k, layout::ROWS);
    status = status ? status : make_output_map(call, &args.c, s);
    status =
        status
            ? status
            : make_tensor_map(
                  call, &args.b, b.data, b.dtype,
                  {{s.n, 1, PANEL_HALVES}, {s.k, s.n, STEP}, {b.shape[0], int64_t(s.k) * s.n, 1}});
    return status
               ? status
               : launch_on_hopper(call, grouped_gemm_tiles<T, WARPGROUPS, COLUMNS, STAGES, CLUSTER>,
                                  {dim3(blocks), layout::THREADS, sizeof(layout), CLUSTER}, args);
}

template <typename T> static kb_status launch_for(kb_call *call)
{
    switch (grouped_gemm_choose_tile(call)) {
    case TILE_64_BY_64:
        return launch<T, 1, 64, 8, 1>(call);
    case TILE_64_BY_128:
        return launch<T, 1, 128, 8, 1>(call);
    default:
        return launch<T, 2, 256, 4, 2>(call);
    }
}

kb_status grouped_gemm_persistent_tiles(kb_call *call)
{
    return call->tensors[A].dtype == KB_BF16 ? launch_for<__nv_bfloat16>(call)
                                             : launch_for<__half>(call);
}
