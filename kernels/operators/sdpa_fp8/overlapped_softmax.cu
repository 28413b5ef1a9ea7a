/* Bound by the tensor cores and by the exponentials, which take equally long and so must overlap.
 *
 * Each of two consumer warpgroups owns 64 queries of one head, and keeps their output in its
 * accumulators. At each step it issues two wgmma groups: Q K^T for the next keys, and P V for the
 * previous ones. It computes the softmax of the new scores while its own P V, or the other
 * warpgroup's wgmma, runs. The two CTAs of a cluster take adjacent queries, and share keys and
 * values by TMA multicast. The kernel is persistent, so a tile's first loads overlap the previous
 * tile's epilogue. */
#include "common/hopper/launch.cuh"
#include "common/hopper/multicast.cuh"
#include "spilled_sums.cuh"

/* Named, since in an anonymous namespace builds for other GPUs would warn of unused functions. */
namespace sdpa
{

constexpr int CLUSTER = 2;
constexpr int TILE_QUERIES = CLUSTER * BLOCK_QUERIES;
constexpr int THREADS = (CONSUMERS + 1) * WARPGROUP_THREADS;

struct attention_args {
    CUtensorMap q, k, transposed_v;
    const float *descale_q, *descale_k, *descale_v, *scale_o;
    void *o;
    float *amax_o, *lse;
    float4 *sums;
    kb_dtype out_dtype;
    attention_mask mask;
    float log2_scale;
    int hq, hk;
    uint32_t clusters, tiles, tiles_of_head, paired_rounds;
};

/* What a cluster computes in one round. Under a causal mask later queries cost more. To balance the
 * load, a head's tiles are numbered alternately from both ends, and a cluster takes two consecutive
 * numbers: a long tile and a short one. */
struct tile {
    int sequence, head, first_query, first_key, end_key;

    /* Returns false after the last round. A tile that sees no key still takes one masked step. */
    __device__ __forceinline__ bool find(const attention_args &args, uint32_t round)
    {
        const uint32_t cluster = blockIdx.x / CLUSTER;
        const uint32_t number = round < args.paired_rounds
                                    ? 2 * (round / 2 * args.clusters + cluster) + round % 2
                                    : round * args.clusters + cluster;
        const uint32_t heads = number / args.tiles_of_head, turn = number % args.tiles_of_head;
        sequence = int(heads / uint32_t(args.hq));
        head = int(heads % uint32_t(args.hq));
        first_query = int(turn % 2 ? turn / 2 : args.tiles_of_head - 1 - turn / 2) * TILE_QUERIES;
        const token_range keys = mask_keys_of(args.mask, first_query, TILE_QUERIES);
        first_key = keys.first / STAGE_KEYS * STAGE_KEYS;
        end_key = max(keys.end, first_key + 1);
        return number < args.tiles;
    }
};

/* Stores a thread's part of one row: 8 adjacent channels of every 32. See row_of_channel() in
 * transpose_values.cu. */
template <kb_dtype TYPE>
__device__ __forceinline__ void store_row(void *o, int64_t first, const float (&acc)[HEAD / 2],
                                          int row, float factor)
{
    using half_type = std::conditional_t<TYPE == KB_F16, __half, __nv_bfloat16>;
#pragma unroll
    for (int j = 0; j < HEAD / 32; j++) {
        float x[8];
#pragma unroll
        for (int i = 0; i < 8; i++)
            x[i] = factor * acc[16 * j + i / 2 * 4 + 2 * row + i % 2];
        const int64_t eight = first / 8 + 4 * j + threadIdx.x % 4;
        if constexpr (TYPE == KB_E4M3)
            static_cast<uint2 *>(o)[eight] = {pack_e4m3(x[0], x[1], x[2], x[3]),
                                              pack_e4m3(x[4], x[5], x[6], x[7])};
        else {
            const fragment f = pack_fragment<half_type>(x);
            static_cast<uint4 *>(o)[eight] = {f.pairs[0], f.pairs[1], f.pairs[2], f.pairs[3]};
        }
    }
}

/* The epilogue: writes a thread's two rows, `query` and `query` + 8. */
__device__ __forceinline__ void finish(const attention_args &args, const tile &at, int query,
                                       const float (&acc)[HEAD / 2], const running_softmax &softmax)
{
    const float descale_v = __ldg(args.descale_v), scale_o = __ldg(args.scale_o);
    const float totals[2] = {lane_sum<4>(softmax.total[0]), lane_sum<4>(softmax.total[1])};
    float amax = 0;
#pragma unroll
    for (int row = 0; row < 2; row++, query += 8) {
        if (query >= args.mask.sq)
            continue;
        const float to_mean = totals[row] > 0 ? __fdividef(descale_v, totals[row]) : 0;
        float largest = 0;
#pragma unroll
        for (int i = 0; i < HEAD / 2; i++)
            largest = row_of_sum(i) == row ? fmaxf(largest, fabsf(acc[i])) : largest;
        amax = fmaxf(amax, largest * fabsf(to_mean));
        const int64_t first =
            ((int64_t(at.sequence) * args.mask.sq + query) * args.hq + at.head) * HEAD;
        if (args.out_dtype == KB_BF16)
            store_row<KB_BF16>(args.o, first, acc, row, to_mean * scale_o);
        else if (args.out_dtype == KB_F16)
            store_row<KB_F16>(args.o, first, acc, row, to_mean * scale_o);
        else
            store_row<KB_E4M3>(args.o, first, acc, row, to_mean * scale_o);
        if (args.lse && threadIdx.x % 4 == 0)
            args.lse[(int64_t(at.sequence) * args.hq + at.head) * args.mask.sq + query] =
                (__log2f(totals[row]) - softmax.shift[row]) * float(M_LN2);
    }
    const uint32_t bits = __reduce_max_sync(ALL_LANES, __float_as_uint(amax));
    if (threadIdx.x % WARP_THREADS == 0)
        atomicMax(reinterpret_cast<uint32_t *>(args.amax_o), bits);
}

template <int STAGES> struct block {
    static constexpr int CONSUMER_WARPS = 4 * CONSUMERS;

    panel<BLOCK_QUERIES> queries[QUERY_STAGES];
    struct stage {
        panel<STAGE_KEYS> keys;
        slab<HEAD> values[STAGE_SLABS];
    } stages[STAGES];
    stage_ring<QUERY_STAGES> query_ring;
    stage_ring<STAGES> ring;

    static __device__ __forceinline__ int rank()
    {
        return int(blockIdx.x % CLUSTER);
    }

    /* One CTA of the cluster multicasts the keys, and the other multicasts the values. */
    __device__ __forceinline__ void produce(const attention_args &args)
    {
        uint32_t step = 0;
        tile at;
        for (uint32_t round = 0; at.find(args, round); round++) {
            mbarrier &loaded = query_ring.acquire(round);
            loaded.arrive_expecting(sizeof *queries);
            load_box(&queries[round % QUERY_STAGES], args.q, loaded, at.head * HEAD,
                     at.first_query + rank() * BLOCK_QUERIES, at.sequence);
            const int key_head = at.head / (args.hq / args.hk);
            for (int key = at.first_key; key < at.end_key; key += STAGE_KEYS, step++) {
                stage &to = stages[step % STAGES];
                mbarrier &full = ring.acquire(step);
                full.arrive_expecting(sizeof to);
                if (rank() == 0)
                    multicast_box<CLUSTER>(&to.keys, args.k, full, key_head * HEAD, key,
                                           at.sequence);
                if (rank() == CLUSTER - 1)
                    multicast_box<CLUSTER>(to.values, args.transposed_v, full, 0, key,
                                           at.sequence * args.hk + key_head);
            }
        }
        for (int i = 0; i < STAGES; i++) /* Stay until the other CTA's last releases arrive. */
            ring.acquire(step + i);
    }

    __device__ __forceinline__ void start_scores(float (&scores)[SCORES], int consumer,
                                                 uint32_t round, uint32_t step)
    {
#pragma unroll
        for (int j = 0; j < HEAD / SLAB_BYTES; j++)
            wgmma_e4m3(scores, along_rows(&queries[round % QUERY_STAGES], j, 64 * consumer),
                       along_rows(&stages[step % STAGES].keys, j), j > 0);
        wgmma_commit();
    }

    __device__ __forceinline__ void start_acc(float (&acc)[HEAD / 2],
                                              const fragment (&weights)[STAGE_SLABS], uint32_t step)
    {
#pragma unroll
        for (int j = 0; j < STAGE_SLABS; j++)
            wgmma_e4m3(acc, weights[j], whole_slab(stages[step % STAGES].values, j));
        wgmma_commit();
    }

    __device__ __forceinline__ void attend(const attention_args &args, const tile &at, int consumer,
                                           uint32_t round, float factor, uint32_t &step)
    {
        const int first_query = at.first_query + rank() * BLOCK_QUERIES + 64 * consumer;
        const int query =
            first_query + int(threadIdx.x / WARP_THREADS % 4 * 16 + threadIdx.x % WARP_THREADS / 4);
        float scores[SCORES], acc[HEAD / 2] = {};
        fragment weights[STAGE_SLABS];
        running_softmax softmax;
        spilled_sums spilled = {args.sums};

        query_ring.wait_until_full(round);
        ring.wait_until_full(step);
        wgmma_begin();
        start_scores(scores, consumer, round, step);
        wgmma_wait(scores);
        if (!mask_shows_all(args.mask, first_query, 64, at.first_key, STAGE_KEYS))
            hide_masked(scores, args.mask, query, at.first_key);
        softmax.weigh(scores, factor, true, weights);

        int key = at.first_key;
        const auto advance = [&](fragment(&last)[STAGE_SLABS], fragment(&next)[STAGE_SLABS]) {
            key += STAGE_KEYS;
            if (key >= at.end_key) {
                const auto last_product = [&] {
                    wgmma_begin(acc, last);
                    start_acc(acc, last, step);
                    wgmma_wait(acc);
                };
                spilled.add_after(last_product, acc);
                return false;
            }
            ring.wait_until_full(++step);
            wgmma_begin(acc, last);
            start_scores(scores, consumer, round, step);
            start_acc(acc, last, step - 1);
            wgmma_wait<1>(scores);
            if (!mask_shows_all(args.mask, first_query, 64, key, STAGE_KEYS))
                hide_masked(scores, args.mask, query, key);
            const bool lowered = softmax.weigh(scores, factor, false, next);
            wgmma_wait(acc, last);
            release_in_cluster<CLUSTER>(ring, step - 1);
            if (lowered) {
#pragma unroll
                for (int i = 0; i < HEAD / 2; i++)
                    acc[i] *= softmax.kept[row_of_sum(i)];
                spilled.rescale(softmax.kept);
            }
            return true;
        };
        /* The weights are double-buffered: wgmma still reads one set while the next is written. */
        fragment other_weights[STAGE_SLABS];
        while (advance(weights, other_weights) && advance(other_weights, weights))
            spilled.count_two_steps(acc);

        query_ring.release(round);
        release_in_cluster<CLUSTER>(ring, step++);
        finish(args, at, query, acc, softmax);
    }

    __device__ __forceinline__ void consume(const attention_args &args, int consumer)
    {
        const float factor = args.log2_scale * __ldg(args.descale_q) * __ldg(args.descale_k);
        uint32_t step = 0;
        tile at;
        for (uint32_t round = 0; at.find(args, round); round++)
            attend(args, at, consumer, round, factor, step);
    }

    __device__ __forceinline__ void run(const attention_args &args)
    {
        if (threadIdx.x == 0) {
            query_ring.init(1, CONSUMER_WARPS);
            ring.init(1, CLUSTER * CONSUMER_WARPS);
        }
        publish_barriers_to_cluster();
        const int warpgroup = warpgroup_index();
        if (warpgroup == CONSUMERS) {
            shrink_registers_to<24>();
            if (threadIdx.x % WARPGROUP_THREADS == 0)
                produce(args);
        } else {
            grow_registers_to<240>();
            consume(args, warpgroup);
        }
    }
};

} // namespace sdpa

using namespace sdpa;

template <int STAGES>
static __global__ void __launch_bounds__(THREADS, 1)
    sdpa_fp8_attend(const __grid_constant__ attention_args args)
{
    if constexpr (HOPPER_CODE) {
        /* The shuffle makes the compiler keep the address. It would otherwise recompute it at each
         * step, from a special register that is slow to read. */
        const uint32_t address = shared_address(&shared_memory_as<block<STAGES>>());
        void *own = __cvta_shared_to_generic(__shfl_sync(ALL_LANES, address, 0));
        static_cast<block<STAGES> *>(own)->run(args);
    }
}

/* A tensor map for q or k. Tokens and batch are separate dimensions, so that rows past the end of a
 * sequence read as zeros. */
static kb_status make_head_map(kb_call *call, CUtensorMap *map, const kb_tensor &of, int box_rows)
{
    return make_tensor_map(call, map, of.data, KB_E4M3,
                           {{of.strides[1], 1, HEAD},
                            {of.shape[1], of.strides[1], box_rows},
                            {of.shape[0], of.strides[0], 1}});
}

template <int STAGES> static kb_status launch(kb_call *call)
{
    static_assert(sizeof(block<STAGES>) == SDPA_SHARED_BYTES(STAGES));
    const sdpa_shape s = sdpa_shape_of(call);
    const kb_tensor *tensors = call->tensors;
    const auto floats = [&](int tensor) { return static_cast<float *>(tensors[tensor].data); };
    attention_args args = {.descale_q = floats(DESCALE_Q),
                           .descale_k = floats(DESCALE_K),
                           .descale_v = floats(DESCALE_V),
                           .scale_o = floats(SCALE_O),
                           .o = tensors[O].data,
                           .amax_o = floats(AMAX_O),
                           .lse = tensors[LSE].role == KB_OUTPUT ? floats(LSE) : nullptr,
                           .sums = static_cast<float4 *>(call->workspace) +
                                   sdpa_transposed_bytes(&s) / sizeof(float4),
                           .out_dtype = tensors[O].dtype,
                           .mask = s.mask,
                           .log2_scale = float(s.scale * M_LOG2E),
                           .hq = s.hq,
                           .hk = s.hk};
    args.tiles_of_head = uint32_t(s.mask.sq + TILE_QUERIES - 1) / TILE_QUERIES;
    args.tiles = uint32_t(s.batch * s.hq) * args.tiles_of_head;
    args.clusters = min(args.tiles, uint32_t(call->device->sm_count / CLUSTER));
    /* Tiles left over for an odd last round are not paired. */
    args.paired_rounds = (args.tiles + args.clusters - 1) / (2 * args.clusters) * 2;

    kb_status status = make_head_map(call, &args.q, tensors[Q], BLOCK_QUERIES);
    status = status ? status : make_head_map(call, &args.k, tensors[K], STAGE_KEYS);
    const int64_t keys = sdpa_padded_keys(s.mask.sk);
    status = status ? status
                    : make_tensor_map(call, &args.transposed_v, call->workspace, KB_E4M3,
                                      {{HEAD, 1, HEAD},
                                       {keys, HEAD, STAGE_KEYS},
                                       {int64_t(s.batch) * s.hk, keys * HEAD, 1}},
                                      CU_TENSOR_MAP_SWIZZLE_NONE);
    status = status ? status : sdpa_fp8_transpose_values(call);
    const launch_shape shape = {dim3(args.clusters * CLUSTER), THREADS, sizeof(block<STAGES>),
                                CLUSTER};
    return status ? status : launch_on_hopper(call, sdpa_fp8_attend<STAGES>, shape, args);
}

kb_status sdpa_fp8_tuned(kb_call *call)
{
    return launch<TUNED_STAGES>(call);
}

kb_status sdpa_fp8_nine_stages(kb_call *call)
{
    return launch<DEEP_STAGES>(call);
}
