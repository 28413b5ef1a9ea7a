/* schedule.h: how `tuned` splits its work, and in which order partial results are added.
 *
 * A work item is one block of 128 keys against one query head. Each CTA takes its next item from a
 * shared counter, and the counter's value is the item's `ticket`. An item adds a partial result (a
 * `share`) to the fp32 sums of grad_q for each tile of queries that sees its keys. With grouped
 * heads it also adds to the sums of its own grad_k and grad_v.
 *
 * A sum's shares are numbered in work-item order, and that number is the share's `turn`. The first
 * share overwrites the sum, and the last rounds it into the gradient. In deterministic mode the
 * shares between them keep their order too. So an item only ever waits for one that has already
 * started, and cannot deadlock. */
#ifndef ATTENTION_BWD_SCHEDULE_H
#define ATTENTION_BWD_SCHEDULE_H

#include "attention_bwd.h"

/* A sum has the rows of one wgmma. A query tile has TILE_ELEMENTS / d rows, and so one or two sums:
 * at either head size, its scores and an item's gradients then fill the registers. */
enum { SUM_ROWS = 64, BLOCK_KEYS = 2 * SUM_ROWS, TILE_ELEMENTS = 8192 };

/* A chain is the items of one query head of one sequence. The items of `band` chains are
 * interleaved. That keeps an item far enough behind its predecessor not to wait for it, and close
 * enough to find the same queries in L2. Under a causal mask, a band's longest items come first. */
typedef struct {
    bwd_shape shape;
    int32_t tile_rows, query_tiles, key_blocks, chains, band, first_band, items;
    /* Counts of sums in the workspace: grad_q's, then with grouped heads grad_k's and grad_v's
     * (key_sums each). */
    int32_t query_sums, key_sums, all_sums;
} schedule;

/* An item walks its query tiles from last to first, because under a causal mask the last tile is
 * the one that every item of a chain needs. No earlier item visits the tiles from `opens_from` up,
 * and no later item visits those up to `closes_to`. */
typedef struct {
    int32_t batch, head, key_head, key_block, last_tile, tiles, opens_from, closes_to;
} work_item;

typedef struct {
    bool first, last;
} share_rank;

typedef struct {
    int32_t sum, turn;
    share_rank rank;
} share;

/* Whether a schedule's counts fit in its 32-bit fields. */
static inline bool schedule_fits(const bwd_shape *s)
{
    const int64_t rows_of_chain = s->sq + 2 * s->sk + 6 * SUM_ROWS;
    return rows_of_chain * s->batch * s->hq / SUM_ROWS < 1 << 30;
}

/* The chains in a band. One item for each SM is enough if they are equally long, and the fewer
 * chains are under way, the less of their data falls out of L2. Under a mask the short items catch
 * up with the long ones, so they need more distance, as far as L2 has room for it. A band's first
 * items then also start together, and if they are ordered, those of one chain queue up. So that
 * queue is kept short even where a single chain could fill the GPU. */
static inline int32_t band_chains(const bwd_shape *s, int32_t key_blocks, int32_t sm_count,
                                  bool ordered)
{
    const bool unmasked = mask_shows_all(s->mask, 0, s->sq, 0, s->sk);
    const int32_t items = unmasked ? sm_count : sm_count * (s->d == 64 ? 5 : 3) / 2;
    const int32_t chains = (items + key_blocks - 1) / key_blocks;
    const int32_t fewest = ordered && !unmasked ? 8 : 1;
    return chains < fewest ? fewest : chains;
}

static inline schedule schedule_of(const bwd_shape *s, int32_t sm_count, bool ordered)
{
    schedule plan;
    plan.shape = *s;
    plan.tile_rows = TILE_ELEMENTS / s->d;
    plan.query_tiles = (s->sq + plan.tile_rows - 1) / plan.tile_rows;
    plan.key_blocks = (s->sk + BLOCK_KEYS - 1) / BLOCK_KEYS;
    plan.chains = s->batch * s->hq;
    plan.band = band_chains(s, plan.key_blocks, sm_count, ordered);
    /* The spare chains join the first band. In a narrow band of their own they would wait, and only
     * a full band can balance the load at the end. */
    plan.first_band = plan.chains < plan.band ? plan.chains : plan.band + plan.chains % plan.band;
    plan.items = plan.chains * plan.key_blocks;
    plan.query_sums = plan.chains * plan.query_tiles * (plan.tile_rows / SUM_ROWS);
    plan.key_sums = s->group > 1 ? s->batch * s->hk * plan.key_blocks * 2 : 0;
    plan.all_sums = plan.query_sums + 2 * plan.key_sums;
    return plan;
}

/* The query tiles that see a block of keys, which may lie outside the sequence. */
KB_FUNCTION token_range tiles_of_block(const schedule *plan, int32_t key_block)
{
    const token_range queries =
        mask_queries_of(plan->shape.mask, key_block * BLOCK_KEYS, BLOCK_KEYS);
    token_range tiles = {0, 0};
    if (key_block >= 0 && queries.first < queries.end) {
        tiles.first = queries.first / plan->tile_rows;
        tiles.end = (queries.end - 1) / plan->tile_rows + 1;
    }
    return tiles;
}

KB_FUNCTION work_item item_of_ticket(const schedule *plan, int32_t ticket)
{
    const bwd_shape *s = &plan->shape;
    const int32_t past_first = ticket / plan->key_blocks - plan->first_band;
    const int32_t width = past_first < 0 ? plan->first_band : plan->band;
    const int32_t first_chain = past_first < 0 ? 0 : plan->first_band + past_first / width * width;
    const int32_t within = ticket - first_chain * plan->key_blocks;
    /* Query heads that share a key head are far apart, so they seldom wait for each other. */
    const int32_t chain = first_chain + within % width, key_chains = s->batch * s->hk;

    work_item item;
    item.batch = chain % key_chains / s->hk;
    item.key_head = chain % s->hk;
    item.head = item.key_head * s->group + chain / key_chains;
    item.key_block = within / width;
    const token_range tiles = tiles_of_block(plan, item.key_block);
    const token_range next = tiles_of_block(plan, item.key_block + 1);
    item.last_tile = tiles.end - 1;
    item.tiles = tiles.end - tiles.first;
    item.opens_from = tiles_of_block(plan, item.key_block - 1).end;
    item.closes_to = next.first < next.end ? next.first - 1 : item.last_tile;
    return item;
}

/* A tile's position among those of all chains. */
KB_FUNCTION int32_t tile_number(const schedule *plan, const work_item *item, int32_t tile)
{
    return (item->batch * plan->shape.hq + item->head) * plan->query_tiles + tile;
}

KB_FUNCTION share_rank query_share_rank(const work_item *item, int32_t tile)
{
    const share_rank rank = {tile >= item->opens_from, tile <= item->closes_to};
    return rank;
}

/* `part` picks one of the tile's sums. */
KB_FUNCTION share query_share(const schedule *plan, const work_item *item, int32_t tile, int part)
{
    const int32_t rows = plan->tile_rows;
    const token_range keys = mask_keys_of(plan->shape.mask, tile * rows, rows);
    const share of = {tile_number(plan, item, tile) * (rows / SUM_ROWS) + part,
                      item->key_block - keys.first / BLOCK_KEYS, query_share_rank(item, tile)};
    return of;
}

/* `output` is GRAD_K or GRAD_V, and `half` picks the first or second 64 of the item's keys. */
KB_FUNCTION share key_share(const schedule *plan, const work_item *item, int output, int half)
{
    const int32_t first = plan->query_sums + (output == GRAD_V ? plan->key_sums : 0);
    const int32_t chain = item->batch * plan->shape.hk + item->key_head;
    const int32_t turn = item->head - item->key_head * plan->shape.group;
    const share of = {first + (chain * plan->key_blocks + item->key_block) * 2 + half,
                      turn,
                      {turn == 0, turn == plan->shape.group - 1}};
    return of;
}

/* The workspace holds the work-item counter, a turn counter for each sum, the sums themselves, the
 * terms of each row of each query tile, and then whether each chain's q and k have large means. */
enum { ROW_TERMS_BYTES = 16, FOUND_MEANS_BYTES = 2 };

typedef struct {
    int64_t sums_offset, terms_offset, means_offset, bytes;
} workspace_layout;

static inline workspace_layout workspace_layout_of(const schedule *plan)
{
    const int64_t sum_bytes = SUM_ROWS * plan->shape.d * (int64_t)sizeof(float);
    workspace_layout at;
    at.sums_offset = ((plan->all_sums + 1) * (int64_t)sizeof(int32_t) + 255) / 256 * 256;
    at.terms_offset = at.sums_offset + plan->all_sums * sum_bytes;
    at.means_offset = at.terms_offset + (int64_t)plan->query_sums * SUM_ROWS * ROW_TERMS_BYTES;
    at.bytes = at.means_offset + (int64_t)plan->chains * FOUND_MEANS_BYTES;
    return at;
}

#endif
