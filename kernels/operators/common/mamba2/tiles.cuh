/* tiles.cuh: the tile schedule, tensor maps and helpers that the two Mamba-2 kernels share. */
#ifndef KB_COMMON_MAMBA2_TILES_CUH
#define KB_COMMON_MAMBA2_TILES_CUH

#include <algorithm>

#include "common/exp2.cuh"
#include "common/hopper/launch.cuh"
#include "common/hopper/tma.cuh"
#include "common/hopper/wgmma.cuh"
#include "common/mamba2/shape.h"

/* The first warpgroup is the producer, with one warp for each stage. The other two issue wgmma. */
constexpr int STAGES = 4, CONSUMER_WARPS = 8, THREADS = (STAGES + CONSUMER_WARPS) * WARP_SIZE;
constexpr int FRAGMENT_SIDE = 16, PANEL_FRAGMENTS = PANEL_HALVES / FRAGMENT_SIDE;
constexpr int LANE_TOKENS = TILE_CHUNK / WARP_SIZE;

/* A head has only 128 contiguous bytes in each row of x, and DRAM is slow at reads that short. So
 * CTAs work in teams: in each round, the CTAs of a team take adjacent heads of one chunk. Each team
 * gets a contiguous range of rounds. */
struct tile_schedule {
    mamba2_shape shape;
    int32_t team_blocks, group_rounds, team_rounds, rounds;

    unsigned blocks() const
    {
        return unsigned((rounds + team_rounds - 1) / team_rounds * team_blocks);
    }
};

inline tile_schedule schedule_tiles(const kb_call *call, int32_t team_blocks)
{
    const mamba2_shape shape = mamba2_shape_of(call);
    while (shape.group_heads % team_blocks != 0)
        team_blocks--;
    const int32_t teams = std::max(1, call->device->sm_count / team_blocks);
    const int32_t rounds = int32_t(mamba2_tile_count(&shape) / team_blocks);
    return {shape, team_blocks, shape.group_heads / team_blocks, (rounds + teams - 1) / teams,
            rounds};
}

/* The heads that a CTA processes in one group of one chunk: from first_head, in steps of
 * team_blocks. `chunk` is an index over the whole batch. */
struct visit {
    int32_t chunk, group, first_head, end_head;
};

template <typename Body>
__device__ __forceinline__ void for_each_visit(const tile_schedule &s, Body body)
{
    const int32_t team = int32_t(blockIdx.x) / s.team_blocks;
    const int32_t end = min((team + 1) * s.team_rounds, s.rounds);
    for (int32_t round = team * s.team_rounds; round < end;) {
        const int32_t visited = round / s.group_rounds, done = round % s.group_rounds;
        const int32_t rounds = min(s.group_rounds - done, end - round);
        const int32_t group = visited % s.shape.groups;
        const int32_t head = group * s.shape.group_heads + done * s.team_blocks +
                             int32_t(blockIdx.x) % s.team_blocks;
        body(visit{visited / s.shape.groups, group, head, head + rounds * s.team_blocks});
        round += rounds;
    }
}

/* A tensor map for [batch, t, count, size], where `count` is heads or groups. A box is 64 columns
 * by `box_tokens` tokens. Coordinates are (column, head or group, token in the chunk, chunk). */
inline kb_status make_token_map(kb_call *call, CUtensorMap *map, int tensor, int box_tokens)
{
    const mamba2_shape s = mamba2_shape_of(call);
    const int64_t count = call->tensors[tensor].shape[2], size = call->tensors[tensor].shape[3];
    return make_tensor_map(call, map, call->tensors[tensor].data, s.dtype,
                           {{size, 1, PANEL_HALVES},
                            {count, size, 1},
                            {s.chunk, count * size, box_tokens},
                            {int64_t(s.batch) * s.chunks, s.chunk * count * size, 1}});
}

/* A tensor map for [batch, chunks, count, rows, columns]. A box is 64 columns by `box_rows` rows of
 * one matrix. Coordinates are (column, row, chunk * count + head or group). */
inline kb_status make_matrices_map(kb_call *call, CUtensorMap *map, int tensor, int box_rows)
{
    const kb_tensor &of = call->tensors[tensor];
    const int64_t rows = of.shape[3], columns = of.shape[4];
    return make_tensor_map(call, map, of.data, of.dtype,
                           {{columns, 1, PANEL_HALVES},
                            {rows, columns, box_rows},
                            {of.shape[0] * of.shape[1] * of.shape[2], rows * columns, 1}});
}

__device__ __forceinline__ int lane_index()
{
    return int(threadIdx.x) % WARP_SIZE;
}

__device__ __forceinline__ int warp_index()
{
    return uniform(int(threadIdx.x) / WARP_SIZE);
}

/* dt and da for a lane's eight tokens of a tile, still packed as halves. */
struct packed_steps {
    uint4 dt, da;
};

struct step_tensors {
    const uint16_t *dt, *da;

    __device__ __forceinline__ packed_steps load(const mamba2_shape &s, int chunk, int head) const
    {
        const int64_t row = int64_t(chunk / s.chunks) * s.heads + head;
        const int64_t at = row * s.t + chunk % s.chunks * s.chunk +
                           min(lane_index() * LANE_TOKENS, s.chunk - LANE_TOKENS);
        return {__ldg(reinterpret_cast<const uint4 *>(dt + at)),
                __ldg(reinterpret_cast<const uint4 *>(da + at))};
    }
};

inline step_tensors step_tensors_of(const kb_call *call, int dt, int da)
{
    return {static_cast<const uint16_t *>(call->tensors[dt].data),
            static_cast<const uint16_t *>(call->tensors[da].data)};
}

/* The same in fp32. Tokens that pad a short chunk get dt = 0 and the last da, so they add nothing
 * and decay nothing. */
template <typename T> struct lane_steps {
    float2 dt[LANE_TOKENS / 2], da[LANE_TOKENS / 2];

    __device__ __forceinline__ lane_steps(const packed_steps &packed, int chunk_tokens)
    {
        const uint32_t dts[] = {packed.dt.x, packed.dt.y, packed.dt.z, packed.dt.w};
        const uint32_t das[] = {packed.da.x, packed.da.y, packed.da.z, packed.da.w};
        const bool padding = lane_index() * LANE_TOKENS >= chunk_tokens;
        const uint32_t last_twice = __byte_perm(packed.da.w, 0, 0x3232);
#pragma unroll
        for (int i = 0; i < LANE_TOKENS / 2; i++) {
            dt[i] = unpack_pair<T>(padding ? 0 : dts[i]);
            da[i] = unpack_pair<T>(padding ? last_twice : das[i]);
        }
    }

    __device__ __forceinline__ float last_da_of(int lane) const
    {
        return __shfl_sync(ALL_LANES, da[LANE_TOKENS / 2 - 1].y, lane);
    }
};

/* exp(to - from): the decay from a token whose da is `from` to a later one whose da is `to`. */
__device__ __forceinline__ float decay(float from, float to)
{
    return quick_exp2((to - from) * float(M_LOG2E));
}

/* decay * dt for two tokens, as seen from a later token whose da is `to`. */
__device__ __forceinline__ float2 weights_at(float to, float2 da, float2 dt)
{
    return {decay(da.x, to) * dt.x, decay(da.y, to) * dt.y};
}

/* a * b + added, on pairs of halves. */
template <typename T>
__device__ __forceinline__ uint32_t multiply_pairs(uint32_t a, uint32_t b, uint32_t added = 0)
{
    uint32_t result;
    if constexpr (std::is_same_v<T, __half>)
        asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(added));
    else
        asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(added));
    return result;
}

/* Stores a warp's 16 rows of accumulators with TMA. Each warp stages them in its own panels, so no
 * warp waits for another. `store(i)` issues the TMA store of panel i. */
template <typename T, int PANELS, typename Store>
__device__ __forceinline__ void store_acc(panel<FRAGMENT_SIDE> (&through)[PANELS],
                                          const float (&acc)[PANELS * 32], Store store)
{
    wait_for_stores_to_read();
    __syncwarp();
#pragma unroll
    for (int i = 0; i < PANELS * PANEL_FRAGMENTS; i++)
        store_fragment<K_MAJOR>(through[i / PANEL_FRAGMENTS], 0,
                                i % PANEL_FRAGMENTS * FRAGMENT_SIDE, pack_fragment<T>(acc + 8 * i));
    fence_for_async_reads();
    __syncwarp();
    if (lane_index() == 0) {
#pragma unroll
        for (int i = 0; i < PANELS; i++)
            store(i);
        commit_stores();
    }
}

#endif
