/* The order in which attention_bwd's `tuned` adds up its shares. A turn that is skipped, or that
 * belongs to a later ticket, is a hang on the GPU. A sum that is rounded too early or never is a
 * wrong gradient. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "attention_bwd/schedule.h"
#include "base/alloc.h"

typedef struct {
    int32_t sq, sk, left, right;
} window;

/* By the definition, and not through mask.h. */
static bool tile_sees_block(window w, int rows, int tile, int block)
{
    for (int i = tile * rows; i < (tile + 1) * rows && i < w.sq; i++)
        for (int j = block * BLOCK_KEYS; j < (block + 1) * BLOCK_KEYS && j < w.sk; j++) {
            const int u = j - (i + w.sk - w.sq);
            if ((w.left < 0 || u >= -w.left) && (w.right < 0 || u <= w.right))
                return true;
        }
    return false;
}

typedef struct {
    int turns;
    bool rounded;
} sum_state;

static void take_turn(const schedule *plan, sum_state *sums, share of)
{
    assert_in_range(of.sum, 0, plan->all_sums - 1);
    assert_int_equal(of.turn, sums[of.sum].turns++);
    assert_int_equal(of.rank.first, of.turn == 0);
    assert_false(sums[of.sum].rounded);
    sums[of.sum].rounded = of.rank.last;
}

static void assert_sum_is_complete(sum_state sum, int shares)
{
    assert_int_equal(sum.turns, shares);
    assert_int_equal(sum.rounded, shares > 0);
}

/* Runs the items one after another, as a GPU with a single free SM would. */
static void assert_every_share_gets_its_turn(window w, int hq, int hk, int d, int sm_count)
{
    const bwd_shape shape = {.batch = 3,
                             .hq = hq,
                             .hk = hk,
                             .group = hq / hk,
                             .sq = w.sq,
                             .sk = w.sk,
                             .d = d,
                             .mask = mask_of(w.sq, w.sk, w.left, w.right)};
    const schedule plan = schedule_of(&shape, sm_count, sm_count % 2 == 0);
    const int parts = plan.tile_rows / SUM_ROWS;
    sum_state *sums = alloc_zeroed((size_t)plan.all_sums, sizeof *sums);
    int *taken = alloc_zeroed((size_t)plan.items, sizeof *taken);
    for (int ticket = 0; ticket < plan.items; ticket++) {
        const work_item item = item_of_ticket(&plan, ticket);
        const int number = (item.batch * hq + item.head) * plan.key_blocks + item.key_block;
        assert_in_range(number, 0, plan.items - 1);
        assert_int_equal(taken[number]++, 0);
        assert_int_equal(item.key_head, item.head / shape.group);
        for (int i = 0; i < item.tiles * parts; i++)
            take_turn(&plan, sums,
                      query_share(&plan, &item, item.last_tile - i / parts, i % parts));
        for (int i = 0; shape.group > 1 && i < 4; i++)
            take_turn(&plan, sums, key_share(&plan, &item, GRAD_K + i / 2, i % 2));
    }
    for (int tile = 0; tile < plan.query_tiles; tile++) {
        int shares = 0;
        for (int block = 0; block < plan.key_blocks; block++)
            shares += tile_sees_block(w, plan.tile_rows, tile, block);
        for (int chain = 0; chain < plan.chains; chain++)
            for (int part = 0; part < parts; part++)
                assert_sum_is_complete(sums[(chain * plan.query_tiles + tile) * parts + part],
                                       shares);
    }
    for (int sum = plan.query_sums; sum < plan.all_sums; sum++)
        assert_sum_is_complete(sums[sum], shape.group);
    free(sums);
    free(taken);
}

static void turns_follow_tickets_where_a_mask_reaches_past_the_last_keys(void **state)
{
    (void)state;
    const window windows[] = {{113, 256, -1, 0},     {1023, 1024, -1, 0},  {1000, 2048, -1, 0},
                              {1024, 1024, -1, 1},   {512, 512, 100, -1},  {49, 128, -1, 0},
                              {4224, 4224, -1, 129}, {4160, 4160, -1, 65}, {2000, 4000, 700, 300}};
    for (size_t i = 0; i < sizeof windows / sizeof windows[0]; i++)
        for (int d = 64; d <= 128; d *= 2)
            assert_every_share_gets_its_turn(windows[i], 6, 2, d, 132);
}

static void turns_follow_tickets_for_any_mask_group_and_band(void **state)
{
    (void)state;
    const int lengths[] = {1, 64, 65, 128, 129, 400}, widths[] = {-1, 0, 1, 64, 127, 500};
    for (int i = 0; i < 6 * 6 * 6 * 6; i++) {
        const window w = {lengths[i % 6], lengths[i / 6 % 6], widths[i / 36 % 6], widths[i / 216]};
        for (int d = 64; d <= 128; d *= 2)
            assert_every_share_gets_its_turn(w, 4, 1 << i % 7 % 3, d, 1 + i % 11);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(turns_follow_tickets_where_a_mask_reaches_past_the_last_keys),
        cmocka_unit_test(turns_follow_tickets_for_any_mask_group_and_band),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
