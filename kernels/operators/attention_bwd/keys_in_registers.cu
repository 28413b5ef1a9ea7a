/* Bound by the tensor cores and the shared memory that feeds them: five GEMMs for each pair of a
 * query tile and a key tile.
 *
 * A persistent kernel with one CTA per SM, which takes the work items of schedule.h. Two consumer
 * warpgroups each own 64 of an item's keys, and keep grad_k and grad_v for them in their
 * accumulators while query tiles stream past. They compute the scores transposed, so that p and ds
 * come out as the A operands of the wgmmas for grad_v and grad_k. A tile's partial grad_q needs the
 * ds of both warpgroups. They compute it in alternate steps, one step late, so that neither waits
 * for the other and one's wgmmas overlap the other's exponentials.
 *
 * In the third warpgroup, one thread (the loader) issues the TMA loads. Two more (the senders), one
 * for each consumer, issue the TMA stores and reduce-adds from that consumer's outbox in shared
 * memory. Only the senders ever wait for another CTA. */
#include "common/exp2.cuh"
#include "common/hopper/launch.cuh"
#include "common/hopper/ordered_sum.cuh"
#include "common/hopper/tma.cuh"
#include "common/hopper/wgmma.cuh"
#include "common/prefetch.cuh"
#include "common/vectors.cuh"
#include "workspace.cuh"

namespace
{

using bf16 = __nv_bfloat16;
constexpr int THREADS = 3 * WARPGROUP_THREADS;
constexpr int SCORES = TILE_ROWS / 2, FRAGMENTS = TILE_ROWS / 16;
enum { GROUP_WARPS = WARPGROUP_THREADS / WARP_THREADS };
enum { NO_MORE_ITEMS = -1 }; /* stored in an item's `tiles` */

struct backward_args {
    CUtensorMap q, k, v, dout, grad_k, grad_v;
    schedule plan;
    workspace work;
    float scale, scale_log2;
    bool ordered;
};

template <int WIDTH> struct block {
    static constexpr int PANELS = WIDTH / PANEL_HALVES, ACC_COUNT = WIDTH / 2;

    panel<BLOCK_KEYS> k[PANELS], v[PANELS];
    panel<TILE_ROWS> q[2][PANELS], dout[2][PANELS];
    panel<BLOCK_KEYS> ds[2]; /* transposed: one row per key */
    union outbox {
        float4 acc[ACC_COUNT / 4][WARPGROUP_THREADS];
        panel<TILE_ROWS> rounded[2][PANELS]; /* grad_k, then grad_v */
    } outboxes[2];
    row_terms terms[2]; /* loaded and released with q */
    work_item items[2];
    stage_ring<2> item_ring, q_ring, dout_ring, ds_ring;
    stage_ring<1> key_ring, outbox_rings[2];

    /* Each role keeps its own counts, which run on across items. A step is one query tile, and
     * warpgroup step % 2 computes its partial grad_q. */
    struct progress {
        uint32_t item = 0, step = 0, sent = 0;
    };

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
                                                 int index, uint32_t step)
    {
        const int tile = item.last_tile - index;
        const row_terms *from = &args.work.terms[query_share(&args.plan, &item, tile).sum];
        mbarrier &q_full = q_ring.acquire(step);
        q_full.arrive_expecting(sizeof q[0] + sizeof *from);
        load_tile(q[step % 2], args.q, q_full, item.batch, tile, item.head);
        load_bytes(&terms[step % 2], from, sizeof *from, q_full);

        mbarrier &dout_full = dout_ring.acquire(step);
        dout_full.arrive_expecting(sizeof dout[0]);
        load_tile(dout[step % 2], args.dout, dout_full, item.batch, tile, item.head);

        /* Two stages hide L2's latency but not DRAM's, so prefetch the next tile into L2. */
        if (index + 1 < item.tiles) {
            prefetch_tile<TILE_ROWS>(args.q, item.batch, tile - 1, item.head);
            prefetch_tile<TILE_ROWS>(args.dout, item.batch, tile - 1, item.head);
            prefetch_to_l2(from - 1, sizeof *from);
        }
    }

    __device__ __forceinline__ void load(const backward_args &args)
    {
        for (progress at;; at.item++) {
            mbarrier &posted = item_ring.acquire(at.item);
            const int ticket = atomicAdd(args.work.next_ticket, 1);
            if (ticket >= args.plan.items) {
                items[at.item % 2].tiles = NO_MORE_ITEMS;
                posted.arrive();
                return;
            }
            const work_item item = items[at.item % 2] = item_of_ticket(&args.plan, ticket);
            posted.arrive();

            /* The previous item still uses the k and v buffers when its query stages come free. So
             * prefetch k and v into L2, and load the first query tile before them. */
            prefetch_tile<BLOCK_KEYS>(args.k, item.batch, item.key_block, item.key_head);
            prefetch_tile<BLOCK_KEYS>(args.v, item.batch, item.key_block, item.key_head);
            if (item.tiles > 0)
                load_queries(args, item, 0, at.step++);
            mbarrier &full = key_ring.acquire(at.item);
            full.arrive_expecting(sizeof k + sizeof v);
            load_tile(k, args.k, full, item.batch, item.key_block, item.key_head);
            load_tile(v, args.v, full, item.batch, item.key_block, item.key_head);
#pragma unroll 1
            for (int index = 1; index < item.tiles; index++)
                load_queries(args, item, index, at.step++);
        }
    }

    /* The senders */

    __device__ __forceinline__ void free_outbox(int half)
    {
        commit_stores();
        wait_for_stores_to_read();
        outbox_rings[half].empty[0].arrive();
    }

    __device__ __forceinline__ void send_share(const backward_args &args, int half, share of,
                                               progress &at)
    {
        float *sum = args.work.acc + int64_t(of.sum) * TILE_ROWS * WIDTH;
        int *next_turn = args.work.next_turns + of.sum;
        if (args.ordered)
            wait_for_turn(next_turn, of.turn);
        outbox_rings[half].wait_until_full(at.sent++);
        if (args.ordered && of.turn == 0)
            start_sum(sum, &outboxes[half], sizeof(outbox));
        else
            add_to_sum(sum, &outboxes[half], sizeof(outbox));
        free_outbox(half);
        if (args.ordered)
            end_turn(next_turn, of.turn);
    }

    __device__ __forceinline__ void send_rounded(const backward_args &args, int half,
                                                 const work_item &item, progress &at)
    {
        const int key = item.key_block * BLOCK_KEYS + half * TILE_ROWS;
        outbox_rings[half].wait_until_full(at.sent++);
#pragma unroll
        for (int i = 0; i < 2 * PANELS; i++)
            store_box(i < PANELS ? args.grad_k : args.grad_v,
                      &outboxes[half].rounded[i / PANELS][i % PANELS], i % PANELS * PANEL_HALVES,
                      item.key_head, key, item.batch);
        free_outbox(half);
    }

    __device__ __forceinline__ void send(const backward_args &args, int half)
    {
        for (progress at;; at.item++) {
            item_ring.wait_until_full(at.item);
            const work_item &item = items[at.item % 2];
            if (item.tiles == NO_MORE_ITEMS)
                return;
            int index = int((at.step ^ half) % 2);
            at.step += item.tiles;
#pragma unroll 1
            for (; index < item.tiles; index += 2)
                send_share(args, half, query_share(&args.plan, &item, item.last_tile - index), at);
            if (args.plan.shape.group == 1) {
                send_rounded(args, half, item, at);
            } else {
#pragma unroll 1
                for (int output = GRAD_K; output <= GRAD_V; output++)
                    send_share(args, half, key_share(&args.plan, &item, output, half), at);
            }
            item_ring.empty[at.item % 2].arrive();
        }
    }

    /* The two consumer warpgroups */

    static __device__ __forceinline__ int warp_row()
    {
        return int(threadIdx.x / WARP_THREADS % GROUP_WARPS) * 16;
    }

    /* Marks a value as warp-uniform, so that the compiler keeps loop counts and descriptors in
     * uniform registers. */
    static __device__ __forceinline__ int same_in_warp(int value)
    {
        return __shfl_sync(0xFFFFFFFFU, value, 0);
    }

    /* Signals that this warp's stores to shared memory are ready for wgmma or TMA to read. */
    static __device__ __forceinline__ void hand_over(mbarrier &full)
    {
        fence_for_async_reads();
        __syncwarp();
        if (threadIdx.x % WARP_THREADS == 0)
            full.arrive();
    }

    static __device__ __forceinline__ void hide(const attention_mask &mask, int first_query,
                                                int first_key, float (&scores)[SCORES])
    {
        const int lane = int(threadIdx.x % WARP_THREADS), query = first_query + lane % 4 * 2;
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

    /* lse or delta for the queries that are the columns of this lane's accumulators. */
    struct column_terms {
        float4 of_fragment[FRAGMENTS];

        __device__ __forceinline__ explicit column_terms(const float *terms)
        {
#pragma unroll
            for (int j = 0; j < FRAGMENTS; j++)
                of_fragment[j] = reinterpret_cast<const float4 *>(terms)[4 * j + threadIdx.x % 4];
        }

        __device__ __forceinline__ float of_score(int i) const
        {
            return element(of_fragment[i / 8], i / 4 % 2 * 2 + i % 2);
        }
    };

    __device__ __forceinline__ void start_scores(float (&scores)[SCORES],
                                                 const panel<BLOCK_KEYS> *keys, int half,
                                                 const panel<TILE_ROWS> *queries)
    {
        wgmma_begin();
#pragma unroll
        for (int j = 0; j < WIDTH / 16; j++)
            wgmma<bf16>(scores, along_rows(keys, j, half * TILE_ROWS), along_rows(queries, j),
                        j > 0);
        wgmma_commit();
    }

    __device__ __forceinline__ void start_key_gradient(float (&gradient)[ACC_COUNT],
                                                       fragment (&weights)[FRAGMENTS],
                                                       const panel<TILE_ROWS> *queries)
    {
        wgmma_begin(gradient, weights);
#pragma unroll
        for (int j = 0; j < FRAGMENTS; j++)
            wgmma<bf16>(gradient, weights[j], down_rows(queries, j));
        wgmma_commit();
    }

    __device__ __forceinline__ void start_query_gradient(float (&gradient)[ACC_COUNT],
                                                         uint32_t step)
    {
        ds_ring.wait_until_full(step);
        wgmma_begin();
#pragma unroll
        for (int j = 0; j < BLOCK_KEYS / 16; j++)
            wgmma<bf16>(gradient, down_rows(&ds[step % 2], j), down_rows(k, j), j > 0);
        wgmma_commit();
    }

    __device__ __forceinline__ void post_share(int half, const float (&acc)[ACC_COUNT],
                                               progress &at)
    {
        mbarrier &full = outbox_rings[half].acquire(at.sent++);
#pragma unroll
        for (int i = 0; i < ACC_COUNT / 4; i++)
            outboxes[half].acc[i][threadIdx.x % WARPGROUP_THREADS] = {
                acc[4 * i], acc[4 * i + 1], acc[4 * i + 2], acc[4 * i + 3]};
        hand_over(full);
    }

    __device__ __forceinline__ void post_rounded(int half, float scale, float (&grad_k)[ACC_COUNT],
                                                 const float (&grad_v)[ACC_COUNT], progress &at)
    {
#pragma unroll
        for (int i = 0; i < ACC_COUNT; i++)
            grad_k[i] *= scale;
        mbarrier &full = outbox_rings[half].acquire(at.sent++);
#pragma unroll
        for (int j = 0; j < WIDTH / 16; j++) {
            store_fragment<K_MAJOR>(outboxes[half].rounded[0][j / 4], warp_row(), j % 4 * 16,
                                    pack_fragment<bf16>(&grad_k[8 * j]));
            store_fragment<K_MAJOR>(outboxes[half].rounded[1][j / 4], warp_row(), j % 4 * 16,
                                    pack_fragment<bf16>(&grad_v[8 * j]));
        }
        hand_over(full);
    }

    /* Processes one query tile. Returns with the wgmma for grad_v still in flight. */
    __device__ __forceinline__ void meet(const backward_args &args, int half, uint32_t step,
                                         int first_query, int first_key, float (&grad_k)[ACC_COUNT],
                                         float (&grad_v)[ACC_COUNT])
    {
        const uint32_t stage = step % 2;
        float p[SCORES], dp[SCORES];
        fragment p_rounded[FRAGMENTS], ds_rounded[FRAGMENTS];
        q_ring.wait_until_full(step);
        start_scores(p, k, half, q[stage]);
        dout_ring.wait_until_full(step);
        start_scores(dp, v, half, dout[stage]);

        const column_terms lse(terms[stage].lse);
        wgmma_wait<1>(p);
        const attention_mask &mask = args.plan.shape.mask;
        if (!mask_shows_all(mask, first_query, TILE_ROWS, first_key, TILE_ROWS))
            hide(mask, first_query, first_key, p);
#pragma unroll
        for (int i = 0; i < SCORES; i++)
            p[i] = quick_exp2(p[i] * args.scale_log2 - lse.of_score(i));

        const column_terms delta(terms[stage].delta);
        pin(p);
        mbarrier &ds_full = ds_ring.acquire(step);
        wgmma_wait(dp);
#pragma unroll
        for (int i = 0; i < SCORES; i++)
            dp[i] = p[i] * (dp[i] - delta.of_score(i));
#pragma unroll
        for (int j = 0; j < FRAGMENTS; j++) {
            ds_rounded[j] = pack_fragment<bf16>(&dp[8 * j]);
            store_fragment<K_MAJOR>(ds[stage], half * TILE_ROWS + warp_row(), 16 * j,
                                    ds_rounded[j]);
        }
        start_key_gradient(grad_k, ds_rounded, q[stage]);
#pragma unroll
        for (int j = 0; j < FRAGMENTS; j++)
            p_rounded[j] = pack_fragment<bf16>(&p[8 * j]);
        start_key_gradient(grad_v, p_rounded, dout[stage]);
        hand_over(ds_full);
        wgmma_wait<1>(grad_k);
        q_ring.release_by_each_lane(step);
    }

    __device__ __forceinline__ void compute_item(const backward_args &args, int half, int tiles,
                                                 progress &at)
    {
        const work_item &item = items[at.item % 2];
        const int last_tile = same_in_warp(item.last_tile);
        const int first_key = same_in_warp(item.key_block) * BLOCK_KEYS + half * TILE_ROWS;
        item_ring.release_by_each_lane(at.item);
        float grad_k[ACC_COUNT] = {}, grad_v[ACC_COUNT] = {};
        key_ring.wait_until_full(at.item);
#pragma unroll 1
        for (int index = 0; index < tiles; index++, at.step++) {
            meet(args, half, at.step, (last_tile - index) * TILE_ROWS, first_key, grad_k, grad_v);
            if (index > 0 && at.step % 2 != half) {
                float grad_q[ACC_COUNT];
                start_query_gradient(grad_q, at.step - 1);
                wgmma_wait<1>(grad_v);
                dout_ring.release(at.step);
                wgmma_wait(grad_q);
                ds_ring.release(at.step - 1);
                post_share(half, grad_q, at);
            } else {
                wgmma_wait(grad_v);
                dout_ring.release(at.step);
            }
        }
        if (tiles > 0 && at.step % 2 != half) {
            float grad_q[ACC_COUNT];
            start_query_gradient(grad_q, at.step - 1);
            wgmma_wait(grad_q);
            ds_ring.release(at.step - 1);
            key_ring.release(at.item);
            post_share(half, grad_q, at);
        } else {
            key_ring.release(at.item);
        }
        if (args.plan.shape.group == 1) {
            post_rounded(half, args.scale, grad_k, grad_v, at);
        } else {
            post_share(half, grad_k, at);
            post_share(half, grad_v, at);
        }
    }

    __device__ __forceinline__ void compute(const backward_args &args, int half)
    {
        for (progress at;; at.item++) {
            item_ring.wait_until_full(at.item);
            const int tiles = same_in_warp(items[at.item % 2].tiles);
            if (tiles == NO_MORE_ITEMS)
                return;
            compute_item(args, half, tiles, at);
        }
    }

    __device__ __forceinline__ void run(const backward_args &args)
    {
        if (threadIdx.x == 0) {
            item_ring.init(1, 2 * WARPGROUP_THREADS + 2);
            key_ring.init(1, 2 * GROUP_WARPS);
            q_ring.init(1, 2 * WARPGROUP_THREADS);
            dout_ring.init(1, 2 * GROUP_WARPS);
            ds_ring.init(2 * GROUP_WARPS, GROUP_WARPS);
            for (stage_ring<1> &ring : outbox_rings)
                ring.init(GROUP_WARPS, 1);
        }
        __syncthreads();
        const int warpgroup = warpgroup_index();
        if (warpgroup == 2) {
            shrink_registers_to<24>();
            const int warp = same_in_warp(int(threadIdx.x / WARP_THREADS % GROUP_WARPS));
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
    kb_status status = map_heads(call, &args.q, Q, TILE_ROWS);
    status = status ? status : map_heads(call, &args.dout, DOUT, TILE_ROWS);
    status = status ? status : map_heads(call, &args.k, K, BLOCK_KEYS);
    status = status ? status : map_heads(call, &args.v, V, BLOCK_KEYS);
    status = status ? status : map_heads(call, &args.grad_k, GRAD_K, TILE_ROWS);
    status = status ? status : map_heads(call, &args.grad_v, GRAD_V, TILE_ROWS);
    status = status ? status : open_workspace(call, plan, ordered);
    const dim3 grid(unsigned(min(plan.items, call->device->sm_count)));
    status = status ? status
                    : launch_on_hopper(call, attention_bwd_keys<WIDTH>,
                                       {grid, THREADS, sizeof(block<WIDTH>)}, args);
    return status ? status : round_sums(call, plan);
}

kb_status attention_bwd_keys_in_registers(kb_call *call, bool ordered)
{
    const bwd_shape s = bwd_shape_of(call);
    const schedule plan = schedule_of(&s, call->device->sm_count);
    return s.d == 64 ? launch<64>(call, plan, ordered) : launch<128>(call, plan, ordered);
}
