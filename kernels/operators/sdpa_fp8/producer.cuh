/* producer.cuh: the one thread of a CTA that finds the tiles, and loads their queries, keys and
 * values with TMA. */
#ifndef SDPA_FP8_PRODUCER_CUH
#define SDPA_FP8_PRODUCER_CUH

#include "common/hopper/launch.cuh"
#include "pipeline.cuh"

template <int STAGES> class producer
{
    static constexpr int NONE = -1;

    pipeline<STAGES> &shared;
    const attention_args &args;
    const int rank = int(blockIdx.x % CLUSTER);
    uint32_t round = 0, step = 0;
    int last_key = NONE, last_head = 0; /* of the previous step, as coordinates in transposed_v */

    __device__ __forceinline__ void load_queries(const cluster_tile &tile)
    {
        mbarrier &full = shared.query_ring.acquire(round);
#pragma unroll 1
        for (int i = 0; i < CONSUMERS; i++) {
            const consumer_tile part = args.order.part_of(tile, i * CLUSTER + rank);
            shared.tiles[round % QUERY_STAGES][i] = part;
            load_box(&shared.queries[round % QUERY_STAGES][i], args.q, full, part.head * HEAD,
                     part.first_query, part.sequence);
        }
        full.arrive_expecting(sizeof *shared.queries);
    }

    /* One CTA of the cluster multicasts the keys, and the other multicasts the values. */
    __device__ __forceinline__ void load_step(const cluster_tile &tile, int key)
    {
        auto &to = shared.stages[step % STAGES];
        mbarrier &full = shared.ring.acquire(step);
        full.arrive_expecting((key != NONE) * sizeof to.keys +
                              (last_key != NONE) * sizeof to.values);
        if (rank == 0 && key != NONE)
            multicast_box<CLUSTER>(&to.keys, args.k, full, tile.key_head * HEAD, key,
                                   tile.sequence);
        if (rank == 1 && last_key != NONE)
            multicast_box<CLUSTER>(to.values, args.transposed_v, full, 0, last_key, last_head);
        last_key = key;
        last_head = tile.sequence * int(args.order.hk) + tile.key_head;
        if (step++ == 0) /* The first step has no values, so it overlaps the transposition. */
            wait_for_previous_kernel();
    }

  public:
    __device__ __forceinline__ producer(pipeline<STAGES> &shared, const attention_args &args)
        : shared(shared), args(args)
    {
    }

    __device__ __forceinline__ void run()
    {
        for (uint32_t number = blockIdx.x / CLUSTER; number < args.order.count;
             number = shared.queue.next(args.tile_counter, round++)) {
            const cluster_tile tile = args.order.find(number);
            load_queries(tile);
            for (int i = 0; i < tile.steps; i++)
                load_step(tile, tile.first_key + i * STAGE_KEYS);
        }
        load_step({}, NONE); /* the last values */
        mbarrier &ended = shared.query_ring.acquire(round);
        for (consumer_tile &part : shared.tiles[round % QUERY_STAGES])
            part.sequence = NO_TILE;
        ended.arrive();
        for (int i = 0; i < STAGES; i++) /* Stay until the other CTA's last releases arrive. */
            shared.ring.acquire(step + i);
    }
};

#endif
