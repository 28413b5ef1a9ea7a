/* tile_order.cuh: divides the queries into tiles, and numbers them in the order of the work.
 *
 * A block is 64 queries of one head, which one consumer warpgroup computes. A tile is a block for
 * each consumer of a cluster, all with the same key head. Query heads vary fastest, so that with
 * grouped heads a tile spans few positions, and its blocks see nearly the same keys.
 *
 * Under a causal mask later queries cost more. They come first, so that the clusters finish
 * together. That order holds within a section of key heads, whose keys and values fit in L2.
 *
 * If the last round would leave most clusters idle, its tiles are split among them. A piece of a
 * tile keeps fewer consumers busy in each SM, and those run faster. */
#ifndef SDPA_FP8_TILE_ORDER_CUH
#define SDPA_FP8_TILE_ORDER_CUH

#include <algorithm>

#include "geometry.h"

constexpr int CLUSTER = 2, TILE_CONSUMERS = CLUSTER * CONSUMERS;

/* One consumer's part of a tile. It skips the steps of the tile in which it sees no key. */
struct alignas(16) consumer_tile {
    int sequence, head, first_query;
    int skipped_before, first_key, end_key, skipped_after; /* skips count steps */
};

constexpr int NO_TILE = -1; /* as a sequence */

struct cluster_tile {
    int sequence, key_head, first_key, steps;
    int first_block;                  /* negative where the tile starts with padding */
    int first_consumer, end_consumer; /* those that work on this piece */
};

struct tile_order {
    attention_mask mask;
    uint32_t hk, group;                /* a group is the query heads of one key head */
    uint32_t key_heads, section_heads; /* key heads are counted over all sequences */
    uint32_t tiles_of_head, padding;   /* padding is empty blocks in the first, cheapest tile */
    uint32_t split_tiles, pieces;      /* the tiles of the last round, and the pieces of each */
    uint32_t count, clusters;          /* a piece counts as a tile */

    tile_order(const sdpa_shape &s, const kb_device &device)
        : mask(s.mask), hk(uint32_t(s.hk)), group(uint32_t(s.hq / s.hk)), key_heads(s.batch * hk)
    {
        const int64_t head_bytes = 2 * int64_t(mask.sk) * HEAD;
        const int64_t fitting = std::max<int64_t>(1, device.l2_bytes / 3 / head_bytes);
        const uint32_t sections = uint32_t((key_heads + fitting - 1) / fitting);
        section_heads = (key_heads + sections - 1) / sections;

        const uint32_t blocks = (mask.sq + CONSUMER_QUERIES - 1) / CONSUMER_QUERIES * group;
        tiles_of_head = (blocks + TILE_CONSUMERS - 1) / TILE_CONSUMERS;
        padding = tiles_of_head * TILE_CONSUMERS - blocks;

        const uint32_t tiles = key_heads * tiles_of_head, resident = device.sm_count / CLUSTER;
        split_tiles = tiles % resident;
        pieces = std::min<uint32_t>(CONSUMERS, resident / std::max(split_tiles, 1U));
        count = tiles + split_tiles * (pieces - 1);
        clusters = std::min(count, resident);
    }

    /* Key heads are taken from the last to the first, since the transposition has just left the
     * last ones' values in L2. A tile that sees no key still has one step. */
    __device__ __forceinline__ cluster_tile find(uint32_t number) const
    {
        cluster_tile tile = {.end_consumer = TILE_CONSUMERS};
        uint32_t later = count - 1 - number; /* the tiles that come after this one */
        if (later < split_tiles * pieces) {
            const int size = int(TILE_CONSUMERS / pieces);
            tile.first_consumer = int(later % pieces) * size;
            tile.end_consumer = tile.first_consumer + size;
            later /= pieces;
        } else {
            later -= split_tiles * (pieces - 1);
        }
        const uint32_t first_head = later / (section_heads * tiles_of_head) * section_heads;
        const uint32_t heads = min(section_heads, key_heads - first_head);
        const uint32_t in_section = later - first_head * tiles_of_head;
        const uint32_t head = first_head + in_section % heads;
        tile.sequence = int(head / hk);
        tile.key_head = int(head % hk);
        tile.first_block = int(in_section / heads * TILE_CONSUMERS - padding);

        const int first_query = first_query_of(max(tile.first_block, 0));
        const int last_query = first_query_of(tile.first_block + TILE_CONSUMERS - 1);
        const token_range steps =
            steps_of(first_query, last_query - first_query + CONSUMER_QUERIES);
        tile.first_key = steps.first * STAGE_KEYS;
        tile.steps = max(steps.end - steps.first, 1);
        return tile;
    }

    /* `consumer` counts through the whole cluster. An idle one gets queries past the end. */
    __device__ __forceinline__ consumer_tile part_of(const cluster_tile &tile, int consumer) const
    {
        const int block = tile.first_block + consumer;
        if (block < 0 || consumer < tile.first_consumer || consumer >= tile.end_consumer)
            return {.first_query = mask.sq, .skipped_before = tile.steps};
        consumer_tile part = {.sequence = tile.sequence,
                              .head = int(tile.key_head * group + block % group),
                              .first_query = first_query_of(block)};
        const token_range steps = steps_of(part.first_query, CONSUMER_QUERIES);
        part.first_key = steps.first * STAGE_KEYS;
        part.end_key = steps.end * STAGE_KEYS;
        if (steps.first < steps.end)
            part.skipped_before = steps.first - tile.first_key / STAGE_KEYS;
        part.skipped_after = tile.steps - part.skipped_before - (steps.end - steps.first);
        return part;
    }

    __device__ __forceinline__ int first_query_of(int block) const
    {
        return int(uint32_t(block) / group) * CONSUMER_QUERIES;
    }

    /* The steps, counted from key 0, in which any of these queries sees a key. */
    __device__ __forceinline__ token_range steps_of(int first_query, int queries) const
    {
        const token_range keys = mask_keys_of(mask, first_query, queries);
        if (keys.first == keys.end)
            return {};
        return {keys.first / STAGE_KEYS, (keys.end + STAGE_KEYS - 1) / STAGE_KEYS};
    }
};

#endif
