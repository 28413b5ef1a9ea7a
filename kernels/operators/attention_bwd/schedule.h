/* schedule.h: how `tuned` splits its work, and in which order partial results are added.
 *
 * A work item is one block of 128 keys against one query head. Each CTA takes its next item from a
 * shared counter, and the counter's value is the item's `ticket`. An item adds a partial result (a
 * `share`) to each tile of grad_q that sees its keys. With grouped heads it also adds to its own
 * tiles of grad_k and grad_v. In deterministic mode a tile's partial results are added in work-item
 * order. So an item only ever waits for one that has already started, and cannot deadlock. */
#ifndef ATTENTION_BWD_SCHEDULE_H
#define ATTENTION_BWD_SCHEDULE_H

#include "attention_bwd.h"

enum { TILE_ROWS = 64, BLOCK_KEYS = 2 * TILE_ROWS };

/* A chain is the items of one query head of one sequence. The items of `band` chains are
 * interleaved. That keeps an item far enough behind its predecessor not to wait for it, and close
 * enough to find the same queries in L2. Under a causal mask, a band's longest items come first. */
typedef struct {
    bwd_shape shape;
    int32_t query_tiles, key_blocks, chains, band, items;
    /* Counts of fp32 tiles in the workspace: grad_q's, then with grouped heads grad_k's and
     * grad_v's (key_sums each). */
    int32_t query_sums, key_sums, all_sums;
} schedule;

/* An item walks its query tiles from last to first, because under a causal mask the last tile is
 * the one that every item of a chain needs. */
typedef struct {
    int32_t batch, head, key_head, key_block, last_tile, tiles;
} work_item;

typedef struct {
    int32_t sum, turn;
} share;

/* Whether a schedule's counts fit in its 32-bit fields. */
static inline bool schedule_fits(const bwd_shape *s)
{
    const int64_t rows_of_chain = s->sq + 2 * s->sk + 5 * TILE_ROWS;
    return rows_of_chain * s->batch * s->hq / TILE_ROWS < 1 << 30;
}

static inline schedule schedule_of(const bwd_shape *s, int32_t sm_count)
{
    schedule plan;
    plan.shape = *s;
    plan.query_tiles = (s->sq + TILE_ROWS - 1) / TILE_ROWS;
    plan.key_blocks = (s->sk + BLOCK_KEYS - 1) / BLOCK_KEYS;
    plan.chains = s->batch * s->hq;
    plan.band = (2 * sm_count + plan.key_blocks - 1) / plan.key_blocks;
    plan.items = plan.chains * plan.key_blocks;
    plan.query_sums = plan.chains * plan.query_tiles;
    plan.key_sums = s->group > 1 ? s->batch * s->hk * plan.key_blocks * 2 : 0;
    plan.all_sums = plan.query_sums + 2 * plan.key_sums;
    return plan;
}

KB_FUNCTION work_item item_of_ticket(const schedule *plan, int32_t ticket)
{
    const bwd_shape *s = &plan->shape;
    /* The partial band goes first, since only a full band can balance the load at the end. */
    const int32_t spare = plan->chains % plan->band, past_spare = ticket / plan->key_blocks - spare;
    const int32_t width = past_spare < 0 ? spare : plan->band;
    const int32_t first_chain = past_spare < 0 ? 0 : spare + past_spare / width * width;
    const int32_t within = ticket - first_chain * plan->key_blocks;
    /* Query heads that share a key head are far apart, so they seldom wait for each other. */
    const int32_t chain = first_chain + within % width, key_chains = s->batch * s->hk;

    work_item item;
    item.batch = chain % key_chains / s->hk;
    item.key_head = chain % s->hk;
    item.head = item.key_head * s->group + chain / key_chains;
    item.key_block = within / width;
    const token_range queries = mask_queries_of(s->mask, item.key_block * BLOCK_KEYS, BLOCK_KEYS);
    item.last_tile = (queries.end - 1) / TILE_ROWS;
    item.tiles = queries.first < queries.end ? item.last_tile + 1 - queries.first / TILE_ROWS : 0;
    return item;
}

KB_FUNCTION share query_share(const schedule *plan, const work_item *item, int32_t tile)
{
    const token_range keys = mask_keys_of(plan->shape.mask, tile * TILE_ROWS, TILE_ROWS);
    const share of = {(item->batch * plan->shape.hq + item->head) * plan->query_tiles + tile,
                      item->key_block - keys.first / BLOCK_KEYS};
    return of;
}

/* `output` is GRAD_K or GRAD_V, and `half` picks the first or second 64 of the item's keys. */
KB_FUNCTION share key_share(const schedule *plan, const work_item *item, int output, int half)
{
    const int32_t first = plan->query_sums + (output == GRAD_V ? plan->key_sums : 0);
    const int32_t chain = item->batch * plan->shape.hk + item->key_head;
    const share of = {first + (chain * plan->key_blocks + item->key_block) * 2 + half,
                      item->head - item->key_head * plan->shape.group};
    return of;
}

/* The workspace holds the work-item counter, a turn counter for each fp32 tile, the tiles
 * themselves, and then lse and delta for each row of each query tile. */
typedef struct {
    int64_t sums_offset, terms_offset, bytes;
} workspace_layout;

static inline workspace_layout workspace_layout_of(const schedule *plan)
{
    const int64_t column_bytes = TILE_ROWS * sizeof(float);
    workspace_layout at;
    at.sums_offset = ((plan->all_sums + 1) * (int64_t)sizeof(int32_t) + 255) / 256 * 256;
    at.terms_offset = at.sums_offset + plan->all_sums * column_bytes * plan->shape.d;
    at.bytes = at.terms_offset + plan->query_sums * column_bytes * 2;
    return at;
}

#endif
