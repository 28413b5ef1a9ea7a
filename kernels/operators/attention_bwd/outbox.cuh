/* outbox.cuh: how a consumer warpgroup's results get to global memory. The warpgroup posts them to
 * its outbox in shared memory, and one other thread, its sender, passes them on with TMA. Both
 * sides make the same calls in the same order, and each keeps its own outbox_counts.
 *
 * The last share of a sum goes straight to the gradient: the sender fetches the sum so far into the
 * outbox, and the warpgroup adds its share and rounds. So no later pass reads the sums. */
#ifndef ATTENTION_BWD_OUTBOX_CUH
#define ATTENTION_BWD_OUTBOX_CUH

#include "common/hopper/launch.cuh"
#include "common/hopper/ordered_sum.cuh"
#include "common/hopper/tile.cuh"
#include "common/vectors.cuh"
#include "workspace.cuh"

enum { GROUP_WARPS = WARPGROUP_THREADS / WARP_SIZE };

/* The first of this warp's 16 rows in its warpgroup's accumulators. */
__device__ __forceinline__ int warp_row()
{
    return int(threadIdx.x / WARP_SIZE % GROUP_WARPS) * 16;
}

struct outbox_counts {
    uint32_t sent = 0, fetched = 0;
};

/* Apart from the buffer, whose alignment would pad them to 1024 bytes. */
struct outbox_barriers {
    stage_ring<1> ring;
    mbarrier fetched;

    __device__ __forceinline__ void init()
    {
        ring.init(WARPGROUP_THREADS, 1);
        fetched.init(1);
    }
};

/* A sum is kept in the accumulators' layout. A warp's pieces lie where its own rows of the panels
 * do, so it can round them in place without waiting for other warps. */
template <int WIDTH> union outbox_buffer {
    float4 sum[WIDTH / 32][GROUP_WARPS][4][WARP_SIZE];
    panel<SUM_ROWS> rounded[2][WIDTH / PANEL_HALVES];
};

template <int WIDTH> struct outbox {
    static constexpr int PANELS = WIDTH / PANEL_HALVES, ACC_COUNT = WIDTH / 2;

    outbox_buffer<WIDTH> &buffer;
    outbox_barriers &barriers;
    outbox_counts counts;

    /* The warpgroup's side */

    /* Every lane arrives, for the reason given at stage_ring's release_by_each_lane(). */
    static __device__ __forceinline__ void hand_over(mbarrier &full)
    {
        fence_for_async_reads();
        full.arrive();
    }

    __device__ __forceinline__ float4 &own_piece(int i)
    {
        return buffer.sum[i / 4][warp_row() / 16][i % 4][threadIdx.x % WARP_SIZE];
    }

    __device__ __forceinline__ void add_fetched_sum(float (&acc)[ACC_COUNT])
    {
        barriers.fetched.wait(counts.fetched++ % 2);
#pragma unroll
        for (int i = 0; i < ACC_COUNT; i++)
            acc[i] += element(own_piece(i / 4), i % 4);
        __syncwarp();
    }

    __device__ __forceinline__ void round_into(int slot, float (&acc)[ACC_COUNT], float scale)
    {
#pragma unroll
        for (int i = 0; i < ACC_COUNT; i++)
            acc[i] *= scale;
#pragma unroll
        for (int j = 0; j < WIDTH / 16; j++)
            store_fragment<K_MAJOR>(buffer.rounded[slot][j / 4], warp_row(), j % 4 * 16,
                                    pack_fragment<__nv_bfloat16>(&acc[8 * j]));
    }

    __device__ __forceinline__ void post_share(float (&acc)[ACC_COUNT], share_rank rank,
                                               float scale)
    {
        mbarrier &full = barriers.ring.acquire(counts.sent++);
        if (rank.last) {
            if (!rank.first)
                add_fetched_sum(acc);
            round_into(0, acc, scale);
        } else {
#pragma unroll
            for (int i = 0; i < ACC_COUNT / 4; i++)
                own_piece(i) = {acc[4 * i], acc[4 * i + 1], acc[4 * i + 2], acc[4 * i + 3]};
        }
        hand_over(full);
    }

    /* grad_k and grad_v that need no sum. Rounded, they fit in the outbox together. */
    __device__ __forceinline__ void post_pair(float (&grad_k)[ACC_COUNT],
                                              float (&grad_v)[ACC_COUNT], float scale)
    {
        mbarrier &full = barriers.ring.acquire(counts.sent++);
        round_into(0, grad_k, scale);
        round_into(1, grad_v, 1);
        hand_over(full);
    }

    /* The sender's side */

    __device__ __forceinline__ void store_rounded(int slot, const CUtensorMap &map, row_place to)
    {
#pragma unroll
        for (int i = 0; i < PANELS; i++)
            store_box(map, &buffer.rounded[slot][i], i * PANEL_HALVES, to.head, to.token, to.batch);
    }

    __device__ __forceinline__ void free_buffer()
    {
        commit_stores();
        wait_for_stores_to_read();
        barriers.ring.empty[0].arrive();
    }

    /* For a sum's last share it calls store(), which must store slot 0 in the gradient. A sender
     * has too few registers to hold that place while it waits. */
    template <typename Store>
    __device__ __forceinline__ void send_share(const workspace &work, share of, bool ordered,
                                               Store store)
    {
        float *sum = work.sums + int64_t(of.sum) * SUM_ROWS * WIDTH;
        if (!of.rank.first)
            wait_for_turns(work.turns_done + of.sum, ordered || of.rank.last ? of.turn : 1);
        if (of.rank.last) {
            if (!of.rank.first) {
                barriers.fetched.arrive_expecting(sizeof buffer);
                load_bytes(&buffer, sum, sizeof buffer, barriers.fetched);
            }
            barriers.ring.wait_until_full(counts.sent++);
            store();
            free_buffer();
        } else {
            barriers.ring.wait_until_full(counts.sent++);
            if (of.rank.first)
                start_sum(sum, &buffer, sizeof buffer);
            else
                add_to_sum(sum, &buffer, sizeof buffer);
            free_buffer();
            end_turn(work.turns_done + of.sum);
        }
    }

    __device__ __forceinline__ void send_pair(const CUtensorMap &grad_k, const CUtensorMap &grad_v,
                                              row_place to)
    {
        barriers.ring.wait_until_full(counts.sent++);
        store_rounded(0, grad_k, to);
        store_rounded(1, grad_v, to);
        free_buffer();
    }
};

#endif
