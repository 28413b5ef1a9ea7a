#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include "support/gate_noise.h"

#include <cmocka.h>

enum { RANKINGS = 5 }; /* of each measured kernel; `make bench` makes more */

static ranking_entrant steady(double level, size_t rounds)
{
    ranking_entrant entrant = {.min_change = 0.01};
    for (size_t i = 0; i < rounds; i++)
        entrant.rounds[i] = (side_reading){.kind = READING_GOOD, .level = level, .error = 1e-4};
    return entrant;
}

static void assert_place(ranking_place place, size_t best, size_t worst)
{
    assert_int_equal(place.best, best);
    assert_int_equal(place.worst, worst);
}

static void equal_variants_have_no_winner_and_one_that_is_3_percent_faster_wins(void **state)
{
    (void)state;
    assert_true(read_noise(NOISE_FILE));
    size_t false_winners = 0, missed = 0;
    for (size_t i = 0; i < RANKINGS * kernel_count; i++) {
        ranking_place places[VARIANTS];
        rank_variants(i % kernel_count, &WORLDS[0], 1, places);
        for (size_t variant = 0; variant < VARIANTS; variant++)
            false_winners += places[variant].worst == 1;
        rank_variants(i % kernel_count, &WORLDS[0], 1.03, places);
        missed += places[0].worst != 1;
    }
    assert_in_range(100 * false_winners, 0, RANKINGS * kernel_count);
    assert_in_range(100 * missed, 0, 5 * kernel_count * RANKINGS);
}

static void neighbours_in_a_chain_of_ties_share_a_place_and_its_ends_do_not_tie(void **state)
{
    (void)state;
    const ranking_entrant entrants[] = {steady(1000, 10), steady(1007, 10), steady(1014, 10),
                                        steady(2000, 10)};
    ranking_place places[4];
    ranking_judge(entrants, 4, &(ranking_rules){.impls = 4}, places);
    assert_place(places[0], 1, 2);
    assert_place(places[1], 1, 3);
    assert_place(places[2], 2, 3);
    assert_place(places[3], 4, 4);
    ranking_judge(entrants, 4, &(ranking_rules){.impls = 4, .higher_is_better = true}, places);
    assert_place(places[3], 1, 1);
}

static void agreeing_in_the_first_round_is_no_tie(void **state)
{
    (void)state;
    ranking_entrant entrants[] = {steady(1000, 10), steady(1030, 10)};
    entrants[0].rounds[0].level = 1030;
    ranking_place places[2];
    ranking_judge(entrants, 2, &(ranking_rules){.impls = 2}, places);
    assert_place(places[0], 1, 1);
    assert_float_equal(ranking_speedup(&entrants[0], &entrants[1], false), 1.03, 1e-6);
}

static void an_impl_that_was_always_throttled_neither_loses_nor_ties(void **state)
{
    (void)state;
    ranking_entrant entrants[] = {steady(1000, MAX_ATTEMPTS), steady(1200, MAX_ATTEMPTS)};
    for (size_t i = 0; i < MAX_ATTEMPTS; i++)
        entrants[1].rounds[i].throttled = true;
    ranking_place places[2];
    ranking_judge(entrants, 2, &(ranking_rules){.impls = 2}, places);
    assert_place(places[0], 1, 2);
    assert_true(places[0].undecided);
    assert_true(isnan(ranking_speedup(&entrants[0], &entrants[1], false)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_variants_have_no_winner_and_one_that_is_3_percent_faster_wins),
        cmocka_unit_test(neighbours_in_a_chain_of_ties_share_a_place_and_its_ends_do_not_tie),
        cmocka_unit_test(agreeing_in_the_first_round_is_no_tie),
        cmocka_unit_test(an_impl_that_was_always_throttled_neither_loses_nor_ties),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
