/* Bound by the tensor cores and the shared memory that feeds them: five GEMMs for each pair of a
 * query tile and a key block.
 *
 * A persistent kernel with one CTA per SM, which takes the work items of schedule.h. Two consumer
 * warpgroups each own 64 of an item's keys, and keep grad_k and grad_v for them in their
 * accumulators while query tiles stream past. They compute the scores transposed, so that p and ds
 * come out as the A operands of the wgmmas for grad_v and grad_k. A tile's partial grad_q needs the
 * ds of both warpgroups. They compute it one step late, so that neither waits for the other and
 * one's wgmmas overlap the other's exponentials.
 *
 * That overlap needs a softmax that reads nothing from shared memory: the other warpgroup's wgmmas
 * for the scores take all of its bandwidth, and a load would wait until they end. So the tensor
 * cores also subtract lse and delta, in one more wgmma along K.
 *
 * A mean in k cancels in grad_q, and one in q can cancel in grad_k, but the rounding errors of ds
 * do not. Where workspace.cu finds such a mean, an item is SPLIT: it multiplies by ds in two bf16
 * parts. They fill both ds buffers, so it computes grad_q without the delay. The next item cannot
 * overwrite them, because its keys are loaded only after that last grad_q.
 *
 * In the third warpgroup, one thread (the loader) issues the TMA loads. Two more are the senders of
 * outbox.cuh, one for each consumer. Only the senders ever wait for another CTA. */
#include "common/exp2.cuh"
#include "common/hopper/tma.cuh"
#include "common/hopper/wgmma.cuh"
#include "outbox.cuh"

namespace
{

using bf16 = __nv_bfloat16;
constexpr int THREADS = 3 * WARPGROUP_THREADS;
constexpr double LOG2_E = 1.4426950408889634;
enum { NO_MORE_ITEMS = -1 }; /* stored in an item's `tiles` */
enum term { OF_SCORES, OF_DP };

struct backward_args {
    CUtensorMap q, k, v, dout, grad_q, grad_k, grad_v;
    schedule plan;
    workspace work;
    float scale, scale_log2;
    bool ordered;
};

template <int WIDTH> struct block {
    static constexpr int PANELS = WIDTH / PANEL_HALVES, ACC_COUNT = WIDTH / 2;
    static constexpr int TILE_ROWS = TILE_ELEMENTS / WIDTH, TILE_SUMS = TILE_ROWS / SUM_ROWS;
    static constexpr int SCORES = TILE_ROWS / 2;
    /* The softmax takes a tile in slices of queries, so that one slice's wgmmas overlap the next
     * one's exponentials. That gains only at the narrow head size, where wgmmas are short. */
    static constexpr int SLICES = WIDTH == 64 ? 4 : 1;
    static constexpr int SLICE_SCORES = SCORES / SLICES, SLICE_FRAGMENTS = SLICE_SCORES / 8;

    work_item items[2];
    bool is_split[2];
    stage_ring<2> item_ring, query_ring, ds_ring;
    stage_ring<1> key_ring;
    outbox_barriers outbox_signals[2];
    /* Compute Sanitizer takes the operands of add_term() to be dense, and so longer than they are.
     * Each is followed by a buffer that nothing writes during that wgmma. */
    row_terms term_weights[2][8];
    panel<BLOCK_KEYS> k[PANELS], v[PANELS];
    struct query_stage {
        row_terms terms[TILE_ROWS];
        panel<TILE_ROWS> q[PANELS], dout[PANELS];
    } queries[2];
    panel<BLOCK_KEYS> ds[2][TILE_SUMS]; /* transposed: one row per key */
    outbox_buffer<WIDTH> outbox_buffers[2];

    /* Each role keeps its own counts, which run on across items. A step is one query tile. */
    struct progress {
        uint32_t item = 0, step = 0;
    };

    /* The warpgroups take a tile's two sums of grad_q one each, or its only sum in turns. */
    static __device__ __forceinline__ bool has_query_share(int half, uint32_t step)
    {
        return TILE_SUMS == 2 || step % 2 == half;
    }

    /* The loader */

    template <int ROWS>
    static __device__ __forceinline__ void load_tile(panel<ROWS> *to, const CUtensorMap &map,
                                                     mbarrier &full, int batch, int tile, int head)
    {
#pragma unroll
        for (int i = 0; i < PANELS; i++)
            load_box(&to[i], map, full, i * PANEL_HALVES, head, tile * ROWS, batch);
    }

    template <int ROWS>
    static __device__ __forceinline__ void prefetch_tile(const CUtensorMap &map, int batch,
                                                         int tile, int head)
    {
#pragma unroll
        for (int i = 0; i < PANELS; i++)
            asm volatile(
                "cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1, %2, %3, %4}];" ::"l"(&map),
                "r"(i * PANEL_HALVES), "r"(head), "r"(tile * ROWS), "r"(batch));
    }

    __device__ __forceinline__ void load_queries(const backward_args &args, const work_item &item,
                                                 int tile, uint32_t step)
    {
        const int64_t first_row = int64_t(tile_number(&args.plan, &item, tile)) * TILE_ROWS;
        mbarrier &full = query_ring.acquire(step);
        query_stage &stage = queries[step % 2];
        full.arrive_expecting(sizeof stage);
        load_tile(stage.q, args.q, full, item.batch, tile, item.head);
        load_tile(stage.dout, args.dout, full, item.batch, tile, item.head);
        load_bytes(stage.terms, args.work.terms + first_row, sizeof stage.terms, full);
    }

    __device__ __forceinline__ void load(const backward_args &args)
    {
        wait_for_previous_kernel(); /* the other roles wait for an item, and so for this */
        for (progress at;; at.item++) {
            mbarrier &posted = item_ring.acquire(at.item);
            const int ticket = atomicAdd(args.work.next_ticket, 1);
            if (ticket >= args.plan.items) {
                items[at.item % 2].tiles = NO_MORE_ITEMS;
                posted.arrive();
                return;
            }
            const work_item item = items[at.item % 2] = item_of_ticket(&args.plan, ticket);
            const found_means means = args.work.means[item.batch * args.plan.shape.hq + item.head];

            /* The previous item still uses the k and v buffers when its query stages come free. So
             * prefetch k and v into L2, and load the first query tile before them. */
            prefetch_tile<BLOCK_KEYS>(args.k, item.batch, item.key_block, item.key_head);
            prefetch_tile<BLOCK_KEYS>(args.v, item.batch, item.key_block, item.key_head);
            if (item.tiles > 0)
                load_queries(args, item, item.last_tile, at.step++);
            is_split[at.item % 2] = means.in_q | means.in_k;
            posted.arrive();
            mbarrier &full = key_ring.acquire(at.item);
            full.arrive_expecting(sizeof k + sizeof v);
            load_tile(k, args.k, full, item.batch, item.key_block, item.key_head);
            load_tile(v, args.v, full, item.batch, item.key_block, item.key_head);
#pragma unroll 1
            for (int index = 1; index < item.tiles; index++)
                load_queries(args, item, item.last_tile - index, at.step++);
        }
    }

    /* The senders */

    static __device__ __forceinline__ row_place keys_of(const work_item &item, int half)
    {
        return {item.batch, item.key_block * BLOCK_KEYS + half * SUM_ROWS, item.key_head};
    }

    static __device__ __forceinline__ void send_query_share(const backward_args &args, int half,
                                                            const work_item &item, int tile,
                                                            outbox<WIDTH> &out)
    {
        const int part = half % TILE_SUMS;
        out.send_share(args.work, query_share(&args.plan, &item, tile, part), args.ordered, [&] {
            const int query = tile * TILE_ROWS + part * SUM_ROWS;
            out.store_rounded(0, args.grad_q, {item.batch, query, item.head});
        });
    }

    static __device__ __forceinline__ void
    send_key_shares(const backward_args &args, int half, const work_item &item, outbox<WIDTH> &out)
    {
#pragma unroll 1
        for (int output = GRAD_K; output <= GRAD_V; output++)
            out.send_share(args.work, key_share(&args.plan, &item, output, half), args.ordered,
                           [&] {
                               out.store_rounded(0, output == GRAD_K ? args.grad_k : args.grad_v,
                                                 keys_of(item, half));
                           });
    }

    __device__ __forceinline__ void send(const backward_args &args, int half)
    {
        outbox<WIDTH> out = {outbox_buffers[half], outbox_signals[half]};
        for (progress at;; at.item++) {
            item_ring.wait_until_full(at.item);
            const work_item &item = items[at.item % 2];
            if (item.tiles == NO_MORE_ITEMS)
                return;
#pragma unroll 1
            for (int tile = item.last_tile; tile > item.last_tile - item.tiles; tile--)
                if (has_query_share(half, at.step++))
                    send_query_share(args, half, item, tile, out);
            if (args.plan.shape.group == 1)
                out.send_pair(args.grad_k, args.grad_v, keys_of(item, half));
            else
                send_key_shares(args, half, item, out);
            item_ring.empty[at.item % 2].arrive();
        }
    }

    /* The two consumer warpgroups */

    __device__ __forceinline__ work_item take_item(uint32_t number, bool &split)
    {
        item_ring.wait_until_full(number);
        const work_item &posted = items[number % 2];
        const work_item item = {.head = uniform(posted.head),
                                .key_head = uniform(posted.key_head),
                                .key_block = uniform(posted.key_block),
                                .last_tile = uniform(posted.last_tile),
                                .tiles = uniform(posted.tiles),
                                .opens_from = uniform(posted.opens_from),
                                .closes_to = uniform(posted.closes_to)};
        split = uniform(int(is_split[number % 2]));
        item_ring.release_by_each_lane(number);
        return item;
    }

    static __device__ __forceinline__ void hide(const attention_mask &mask, int first_query,
                                                int first_key, float (&scores)[SCORES])
    {
        const int lane = int(threadIdx.x % WARP_SIZE), query = first_query + lane % 4 * 2;
#pragma unroll
        for (int lower = 0; lower < 2; lower++) {
            const int key = first_key + warp_row() + lane / 4 + 8 * lower;
            const int first = key - mask.highest - query;
            const int last = key < mask.sk ? key - mask.lowest - query : -1;
#pragma unroll
            for (int i = 0; i < SCORES / 2; i++) {
                const int column = i / 2 * 8 + i % 2;
                if (column < first || column > last)
                    scores[i / 2 * 4 + 2 * lower + i % 2] = -INFINITY;
            }
        }
    }

    /* Adds one of each query's terms to that query's column. B is the stage's row_terms,
     * unswizzled, and both operands repeat their 8 values to fill a K of 16. Every row of A is the
     * same weights: 1/2 for the values of the wanted term, and 0 for the others. */
    __device__ __forceinline__ void add_term(float (&scores)[SCORES], term which,
                                             const query_stage &stage)
    {
        wgmma<bf16>(scores, repeated_pieces(term_weights[which], 0),
                    repeated_pieces(stage.terms, 8 * sizeof(row_terms)));
    }

    __device__ __forceinline__ void set_term_weights()
    {
        constexpr uint32_t HALVES = 0x3F003F00;
        constexpr uint2 WANTED = {HALVES, HALVES};
        for (int row = 0; row < 8; row++) {
            term_weights[OF_SCORES][row] = {WANTED, {}};
            term_weights[OF_DP][row] = {{}, WANTED};
        }
        fence_for_async_reads();
    }

    /* Starts k.q or v.dout for the warpgroup's keys, plus the term that belongs to it. */
    __device__ __forceinline__ void start_scores(float (&scores)[SCORES], term which, int half,
                                                 const query_stage &stage)
    {
        /* With the first row in the address, the descriptors differ only by constants. */
        const auto keys = reinterpret_cast<const panel<BLOCK_KEYS> *>(
            (which == OF_SCORES ? k : v)->bytes + half * sizeof(panel<SUM_ROWS>));
        const panel<TILE_ROWS> *rows = which == OF_SCORES ? stage.q : stage.dout;
        wgmma_begin();
#pragma unroll
        for (int j = 0; j < WIDTH / 16; j++)
            wgmma<bf16>(scores, along_rows(keys, j), along_rows(rows, j), j > 0);
        add_term(scores, which, stage);
        wgmma_commit();
    }

    __device__ __forceinline__ void start_key_gradient(float (&gradient)[ACC_COUNT],
                                                       fragment (&weights)[SLICE_FRAGMENTS],
                                                       const panel<TILE_ROWS> *rows, int slice)
    {
        wgmma_begin(weights);
#pragma unroll
        for (int j = 0; j < SLICE_FRAGMENTS; j++)
            wgmma<bf16>(gradient, weights[j], down_rows(rows, slice * SLICE_FRAGMENTS + j));
        wgmma_commit();
    }

    template <bool SPLIT>
    __device__ __forceinline__ void start_query_gradient(float (&gradient)[ACC_COUNT], int half,
                                                         uint32_t step)
    {
        ds_ring.wait_until_full(step);
        wgmma_begin();
#pragma unroll
        for (int part = 0; part <= SPLIT; part++)
#pragma unroll
            for (int j = 0; j < BLOCK_KEYS / 16; j++)
                wgmma<bf16>(gradient, down_rows(&ds[(step + part) % 2][half % TILE_SUMS], j),
                            down_rows(k, j), part + j > 0);
        wgmma_commit();
    }

    static __device__ __forceinline__ void round_slice(fragment (&to)[SLICE_FRAGMENTS],
                                                       const float (&slice)[SLICE_SCORES])
    {
#pragma unroll
        for (int j = 0; j < SLICE_FRAGMENTS; j++)
            to[j] = pack_fragment<bf16>(&slice[8 * j]);
    }

    static __device__ __forceinline__ void
    keep_remainder(float (&slice)[SLICE_SCORES], const fragment (&rounded)[SLICE_FRAGMENTS])
    {
#pragma unroll
        for (int i = 0; i < SLICE_SCORES / 2; i++) {
            const float2 pair = unpack_pair<bf16>(rounded[i / 4].pairs[i % 4]);
            slice[2 * i] -= pair.x;
            slice[2 * i + 1] -= pair.y;
        }
    }

    __device__ __forceinline__ void store_ds(const fragment (&rounded)[SLICE_FRAGMENTS], int half,
                                             uint32_t step, int slice)
    {
#pragma unroll
        for (int j = 0; j < SLICE_FRAGMENTS; j++) {
            const int query = 16 * (slice * SLICE_FRAGMENTS + j);
            store_fragment<K_MAJOR>(ds[step % 2][query / SUM_ROWS], half * SUM_ROWS + warp_row(),
                                    query % SUM_ROWS, rounded[j]);
        }
    }

    __device__ __forceinline__ void publish_ds(uint32_t step)
    {
        fence_for_async_reads();
        __syncwarp();
        if (threadIdx.x % WARP_SIZE == 0)
            ds_ring.full[step % 2].arrive();
    }

    /* Processes one query tile. Returns with the last wgmmas for grad_v still in flight. */
    template <bool SPLIT>
    __device__ __forceinline__ void meet(const backward_args &args, int half, uint32_t step,
                                         int first_query, int first_key, float (&grad_k)[ACC_COUNT],
                                         float (&grad_v)[ACC_COUNT])
    {
        const query_stage &stage = queries[step % 2];
        float scores[SCORES], dp[SCORES];
        query_ring.wait_until_full(step);
        start_scores(scores, OF_SCORES, half, stage);
        start_scores(dp, OF_DP, half, stage);
        wgmma_wait<1>(scores);
        const attention_mask &mask = args.plan.shape.mask;
        if (!mask_shows_all(mask, first_query, TILE_ROWS, first_key, SUM_ROWS))
            hide(mask, first_query, first_key, scores);

#pragma unroll
        for (int slice = 0; slice < SLICES; slice++) {
            float p[SLICE_SCORES], slice_ds[SLICE_SCORES];
            fragment p_rounded[SLICE_FRAGMENTS], ds_rounded[SLICE_FRAGMENTS];
#pragma unroll
            for (int i = 0; i < SLICE_SCORES; i++)
                p[i] = quick_exp2(scores[slice * SLICE_SCORES + i] * args.scale_log2);
            pin(p);
            if (slice == 0) {
                ds_ring.acquire(step + SPLIT);
                wgmma_wait(dp);
            }
#pragma unroll
            for (int i = 0; i < SLICE_SCORES; i++)
                slice_ds[i] = p[i] * dp[slice * SLICE_SCORES + i];
            round_slice(ds_rounded, slice_ds);
            store_ds(ds_rounded, half, step, slice);
            start_key_gradient(grad_k, ds_rounded, stage.q, slice);
            if constexpr (SPLIT) {
                fragment ds_remainder[SLICE_FRAGMENTS];
                keep_remainder(slice_ds, ds_rounded);
                round_slice(ds_remainder, slice_ds);
                store_ds(ds_remainder, half, step + 1, slice);
                start_key_gradient(grad_k, ds_remainder, stage.q, slice);
            }
            round_slice(p_rounded, p);
            start_key_gradient(grad_v, p_rounded, stage.dout, slice);
        }
        publish_ds(step);
        wgmma_wait<1>(grad_k);
    }

    template <bool SPLIT>
    __device__ __forceinline__ void
    walk_tiles(const backward_args &args, int half, const work_item &item, progress &at,
               outbox<WIDTH> &out, float (&grad_k)[ACC_COUNT], float (&grad_v)[ACC_COUNT])
    {
        constexpr int DELAY = SPLIT ? 0 : 1; /* of grad_q, in steps */
        const int first_key = item.key_block * BLOCK_KEYS + half * SUM_ROWS;
        const int first_tile = item.last_tile + 1 - item.tiles;
#pragma unroll 1
        for (int tile = item.last_tile; tile >= first_tile; tile--, at.step++) {
            /* Or the compiler hoists the keys' descriptors out of the loop, and spills them. */
            asm volatile("" : "+r"(half));
            meet<SPLIT>(args, half, at.step, tile * TILE_ROWS, first_key, grad_k, grad_v);
            if (tile + DELAY <= item.last_tile && has_query_share(half, at.step - DELAY)) {
                float grad_q[ACC_COUNT];
                start_query_gradient<SPLIT>(grad_q, half, at.step - DELAY);
                wgmma_wait<1>(grad_v);
                query_ring.release(at.step);
                wgmma_wait(grad_q);
                ds_ring.release(at.step - DELAY);
                out.post_share(grad_q, query_share_rank(&item, tile + DELAY), args.scale);
            } else {
                wgmma_wait(grad_v);
                query_ring.release(at.step);
            }
        }
        if (DELAY > 0 && item.tiles > 0 && has_query_share(half, at.step - 1)) {
            float grad_q[ACC_COUNT];
            start_query_gradient<SPLIT>(grad_q, half, at.step - 1);
            wgmma_wait(grad_q);
            ds_ring.release(at.step - 1);
            key_ring.release(at.item);
            out.post_share(grad_q, query_share_rank(&item, first_tile), args.scale);
        } else {
            key_ring.release(at.item);
        }
    }

    __device__ __forceinline__ void compute_item(const backward_args &args, int half,
                                                 const work_item &item, bool split, progress &at,
                                                 outbox<WIDTH> &out)
    {
        float grad_k[ACC_COUNT] = {}, grad_v[ACC_COUNT] = {};
        pin(grad_k);
        pin(grad_v);
        key_ring.wait_until_full(at.item);
        if (split)
            walk_tiles<true>(args, half, item, at, out, grad_k, grad_v);
        else
            walk_tiles<false>(args, half, item, at, out, grad_k, grad_v);
        if (args.plan.shape.group == 1) {
            out.post_pair(grad_k, grad_v, args.scale);
        } else {
            const share_rank rank = key_share(&args.plan, &item, GRAD_K, half).rank;
            out.post_share(grad_k, rank, args.scale);
            out.post_share(grad_v, rank, 1);
        }
    }

    __device__ __forceinline__ void compute(const backward_args &args, int half)
    {
        outbox<WIDTH> out = {outbox_buffers[half], outbox_signals[half]};
        for (progress at;; at.item++) {
            bool split;
            const work_item item = take_item(at.item, split);
            if (item.tiles == NO_MORE_ITEMS)
                return;
            compute_item(args, half, item, split, at, out);
        }
    }

    __device__ __forceinline__ void run(const backward_args &args)
    {
        if (threadIdx.x == 0) {
            item_ring.init(1, 2 * WARPGROUP_THREADS + 2);
            key_ring.init(1, 2 * GROUP_WARPS);
            query_ring.init(1, 2 * GROUP_WARPS);
            ds_ring.init(2 * GROUP_WARPS, TILE_SUMS * GROUP_WARPS);
            for (outbox_barriers &barriers : outbox_signals)
                barriers.init();
            set_term_weights();
        }
        __syncthreads();
        const int warpgroup = warpgroup_index();
        if (warpgroup == 2) {
            shrink_registers_to<24>();
            const int warp = uniform(int(threadIdx.x / WARP_SIZE % GROUP_WARPS));
            if (warp < 2 && is_elected_lane())
                send(args, warp);
            else if (warp == 2 && is_elected_lane())
                load(args);
        } else {
            grow_registers_to<240>();
            compute(args, warpgroup);
        }
    }
};

} // namespace

template <int WIDTH>
static __global__ void __launch_bounds__(THREADS, 1)
    attention_bwd_keys(const __grid_constant__ backward_args args)
{
    if constexpr (HOPPER_CODE)
        shared_memory_as<block<WIDTH>>().run(args);
}

/* Tokens and batch are separate dimensions, so that TMA clips a tile at the end of its sequence. */
static kb_status map_heads(kb_call *call, CUtensorMap *map, int tensor, int box_tokens)
{
    const kb_tensor &of = call->tensors[tensor];
    return make_tensor_map(call, map, of.data, of.dtype,
                           {{of.shape[3], 1, PANEL_HALVES},
                            {of.shape[2], of.strides[2], 1},
                            {of.shape[1], of.strides[1], box_tokens},
                            {of.shape[0], of.strides[0], 1}});
}

template <int WIDTH> static kb_status launch(kb_call *call, const schedule &plan, bool ordered)
{
    backward_args args;
    args.plan = plan;
    args.work = workspace_of(call, plan);
    args.scale = float(plan.shape.scale);
    args.scale_log2 = float(plan.shape.scale * LOG2_E);
    args.ordered = ordered;
    kb_status status = map_heads(call, &args.q, Q, plan.tile_rows);
    status = status ? status : map_heads(call, &args.dout, DOUT, plan.tile_rows);
    status = status ? status : map_heads(call, &args.k, K, BLOCK_KEYS);
    status = status ? status : map_heads(call, &args.v, V, BLOCK_KEYS);
    status = status ? status : map_heads(call, &args.grad_q, GRAD_Q, SUM_ROWS);
    status = status ? status : map_heads(call, &args.grad_k, GRAD_K, SUM_ROWS);
    status = status ? status : map_heads(call, &args.grad_v, GRAD_V, SUM_ROWS);
    status = status ? status : open_workspace(call, plan);
    const launch_shape shape = {.grid = unsigned(min(plan.items, call->device->sm_count)),
                                .threads = THREADS,
                                .shared_bytes = sizeof(block<WIDTH>),
                                .starts_early = true};
    return status ? status : launch_on_hopper(call, attention_bwd_keys<WIDTH>, shape, args);
}

kb_status attention_bwd_keys_in_registers(kb_call *call, bool ordered)
{
    const bwd_shape s = bwd_shape_of(call);
    const schedule plan = schedule_of(&s, call->device->sm_count, ordered);
    return s.d == 64 ? launch<64>(call, plan, ordered) : launch<128>(call, plan, ordered);
}
