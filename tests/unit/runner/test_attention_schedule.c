/* The order in which attention_bwd's `tuned` adds up its shares. A turn that is skipped, or that
 * belongs to a later ticket, is a hang on the GPU. */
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
static bool tile_sees_block(window w, int tile, int block)
{
    for (int i = tile * TILE_ROWS; i < (tile + 1) * TILE_ROWS && i < w.sq; i++)
        for (int j = block * BLOCK_KEYS; j < (block + 1) * BLOCK_KEYS && j < w.sk; j++) {
            const int u = j - (i + w.sk - w.sq);
            if ((w.left < 0 || u >= -w.left) && (w.right < 0 || u <= w.right))
                return true;
        }
    return false;
}

static void take_turn(const schedule *plan, int *next_turns, share of)
{
    assert_in_range(of.sum, 0, plan->all_sums - 1);
    assert_int_equal(of.turn, next_turns[of.sum]++);
}

/* Runs the items one after another, as a GPU with a single free SM would. */
static void assert_every_share_gets_its_turn(window w, int hq, int hk, int sm_count)
{
    const bwd_shape shape = {.batch = 3,
                             .hq = hq,
                             .hk = hk,
                             .group = hq / hk,
                             .sq = w.sq,
                             .sk = w.sk,
                             .mask = mask_of(w.sq, w.sk, w.left, w.right)};
    const schedule plan = schedule_of(&shape, sm_count);
    int *next_turns = alloc_zeroed((size_t)plan.all_sums, sizeof *next_turns);
    int *taken = alloc_zeroed((size_t)plan.items, sizeof *taken);
    for (int ticket = 0; ticket < plan.items; ticket++) {
        const work_item item = item_of_ticket(&plan, ticket);
        const int number = (item.batch * hq + item.head) * plan.key_blocks + item.key_block;
        assert_in_range(number, 0, plan.items - 1);
        assert_int_equal(taken[number]++, 0);
        assert_int_equal(item.key_head, item.head / shape.group);
        for (int i = 0; i < item.tiles; i++)
            take_turn(&plan, next_turns, query_share(&plan, &item, item.last_tile - i));
        for (int i = 0; shape.group > 1 && i < 4; i++)
            take_turn(&plan, next_turns, key_share(&plan, &item, GRAD_K + i / 2, i % 2));
    }
    for (int tile = 0; tile < plan.query_tiles; tile++) {
        int shares = 0;
        for (int block = 0; block < plan.key_blocks; block++)
            shares += tile_sees_block(w, tile, block);
        for (int chain = 0; chain < plan.chains; chain++)
            assert_int_equal(next_turns[chain * plan.query_tiles + tile], shares);
    }
    for (int sum = plan.query_sums; sum < plan.all_sums; sum++)
        assert_int_equal(next_turns[sum], shape.group);
    free(next_turns);
    free(taken);
}

static void turns_follow_tickets_where_a_mask_reaches_past_the_last_keys(void **state)
{
    (void)state;
    const window windows[] = {{113, 256, -1, 0},     {1023, 1024, -1, 0},  {1000, 2048, -1, 0},
                              {1024, 1024, -1, 1},   {512, 512, 100, -1},  {49, 128, -1, 0},
                              {4224, 4224, -1, 129}, {4160, 4160, -1, 65}, {2000, 4000, 700, 300}};
    for (size_t i = 0; i < sizeof windows / sizeof windows[0]; i++)
        assert_every_share_gets_its_turn(windows[i], 6, 2, 132);
}

static void turns_follow_tickets_for_any_mask_group_and_band(void **state)
{
    (void)state;
    const int lengths[] = {1, 64, 65, 128, 129, 400}, widths[] = {-1, 0, 1, 64, 127, 500};
    for (int i = 0; i < 6 * 6 * 6 * 6; i++) {
        const window w = {lengths[i % 6], lengths[i / 6 % 6], widths[i / 36 % 6], widths[i / 216]};
        assert_every_share_gets_its_turn(w, 4, 1 << i % 7 % 3, 1 + i % 11);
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
