/* Bound by the tensor cores and by the softmax, which take about equally long and so must overlap.
 * They cannot overlap fully: while FP8 wgmma runs, the softmax takes 1.5 times as long.
 *
 * Each of three consumer warpgroups owns 64 queries of one head, and keeps their output in its
 * accumulators. At each step it multiplies Q K^T for the next keys and P V for the previous ones,
 * and then computes the softmax while the other warpgroups use the tensor cores. The two CTAs of a
 * cluster share keys and values by TMA multicast. The kernel is persistent, so a tile's first loads
 * overlap the previous tile's epilogue. */
#include "consumer.cuh"
#include "producer.cuh"

constexpr int THREADS = (CONSUMERS + 1) * WARPGROUP_THREADS;

template <int STAGES>
static __device__ __forceinline__ void run_block(pipeline<STAGES> &shared,
                                                 const attention_args &args)
{
    if (threadIdx.x == 0) {
        shared.queue.init_unfenced();
        shared.query_ring.init(1, CONSUMERS * WARPGROUP_THREADS);
        shared.ring.init(1, TILE_CONSUMERS * WARPGROUP_THREADS / WARP_SIZE);
    }
    publish_barriers_to_cluster();
    const int warpgroup = warpgroup_index();
    if (warpgroup == CONSUMERS) {
        shrink_registers_to<32>();
        if (threadIdx.x % WARPGROUP_THREADS == 0)
            producer(shared, args).run();
    } else {
        grow_registers_to<160>();
        consumer(shared, args, warpgroup).run();
    }
}

template <int STAGES>
static __global__ void __launch_bounds__(THREADS, 1)
    sdpa_fp8_attend(const __grid_constant__ attention_args args)
{
    /* Without uniform(), each step would recompute the address from a slow special register. */
    if constexpr (HOPPER_CODE)
        run_block(*uniform(&shared_memory_as<pipeline<STAGES>>()), args);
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
    static_assert(sizeof(pipeline<STAGES>) == SDPA_SHARED_BYTES(STAGES));
    const sdpa_shape s = sdpa_shape_of(call);
    const kb_tensor *tensors = call->tensors;
    const auto floats = [&](int tensor) { return static_cast<float *>(tensors[tensor].data); };
    uint8_t *const workspace = static_cast<uint8_t *>(call->workspace);
    attention_args args = {
        .descale_q = floats(DESCALE_Q),
        .descale_k = floats(DESCALE_K),
        .log2_scale = float(s.scale * M_LOG2E),
        .tile_counter = reinterpret_cast<uint32_t *>(workspace + sdpa_transposed_bytes(&s)),
        .order = tile_order(s, *call->device),
        .outputs = {.o = tensors[O].data,
                    .amax_o = floats(AMAX_O),
                    .lse = tensors[LSE].role == KB_OUTPUT ? floats(LSE) : nullptr,
                    .descale_v = floats(DESCALE_V),
                    .scale_o = floats(SCALE_O),
                    .dtype = tensors[O].dtype,
                    .sq = s.mask.sq,
                    .hq = s.hq}};

    kb_status status = make_head_map(call, &args.q, tensors[Q], CONSUMER_QUERIES);
    status = status ? status : make_head_map(call, &args.k, tensors[K], STAGE_KEYS);
    const int64_t keys = sdpa_padded_keys(s.mask.sk);
    status = status ? status
                    : make_tensor_map(call, &args.transposed_v, call->workspace, KB_E4M3,
                                      {{HEAD, 1, HEAD},
                                       {keys, HEAD, STAGE_KEYS},
                                       {int64_t(s.batch) * s.hk, keys * HEAD, 1}},
                                      CU_TENSOR_MAP_SWIZZLE_NONE);
    status = status ? status : sdpa_fp8_transpose_values(call);
    const launch_shape shape = {.grid = dim3(args.order.clusters * CLUSTER),
                                .threads = THREADS,
                                .shared_bytes = sizeof(pipeline<STAGES>),
                                .cluster_blocks = CLUSTER,
                                .starts_early = true};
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
