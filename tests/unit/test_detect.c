#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "stats/changepoint/detect.h"

enum { ROOM = 600, SEEDS = 20 };

typedef struct {
    double values[ROOM];
    size_t count;
    unsigned short seed[3];
    detect_change changes[ROOM];
} series;

static series seeded(int seed)
{
    return (series){.seed = {0x330e, (unsigned short)seed, 7}};
}

static double gaussian(series *s)
{
    const double radius = sqrt(-2 * log(1 - erand48(s->seed)));
    return radius * cos(2 * M_PI * erand48(s->seed));
}

static void add(series *s, size_t points, double level, double noise)
{
    while (points--)
        s->values[s->count++] = level + noise * gaussian(s);
}

static size_t run_with(series *s, detect_options options)
{
    size_t found;
    detect_change *changes = detect_changes(s->values, s->count, options, &found);
    memcpy(s->changes, changes, found * sizeof *changes);
    free(changes);
    return found;
}

static size_t run(series *s)
{
    return run_with(s, DETECT_DEFAULTS);
}

static void assert_near(double actual, double expected, double tolerance)
{
    if (!(fabs(actual - expected) <= tolerance))
        fail_msg("%g is not within %g of %g", actual, tolerance, expected);
}

static void a_small_step_is_seen_after_a_huge_one(void **state)
{
    (void)state;
    for (int seed = 0; seed < SEEDS; seed++) {
        series s = seeded(seed);
        add(&s, 30, 100, 0.2);
        add(&s, 20, 300, 0.6);
        add(&s, 20, 309, 0.6);
        assert_int_equal(run(&s), 2);
        assert_int_equal(s.changes[0].index, 30);
        assert_int_equal(s.changes[1].index, 50);
        assert_int_equal(s.changes[1].kind, DETECT_STEP);
        assert_near(s.changes[1].before, 300, 0.6);
        assert_near(s.changes[1].after, 309, 0.6);
        assert_near(s.changes[1].strength, 15, 5);
    }
}

static void a_step_is_reported_on_its_third_night_and_stays_put(void **state)
{
    (void)state;
    for (int seed = 0; seed < SEEDS; seed++) {
        series s = seeded(seed);
        add(&s, 25, 100, 0.3);
        for (size_t night = 1; night <= 30; night++) {
            add(&s, 1, 105, 0.3);
            assert_int_equal(run(&s), night >= 3);
            assert_int_equal(s.changes[0].index, night >= 3 ? 25 : 0);
        }
    }
}

static void two_slow_nights_are_outliers_and_three_are_a_revert(void **state)
{
    (void)state;
    for (int seed = 0; seed < SEEDS; seed++) {
        for (size_t slow = 1; slow <= 4; slow++) {
            series s = seeded(seed);
            add(&s, 30, 100, 0.3);
            add(&s, slow, 120, 0.3);
            add(&s, 30, 100, 0.3);
            assert_int_equal(run(&s), slow >= 3 ? 2 : 0);
        }
    }
}

static void a_slow_drift_is_one_change(void **state)
{
    (void)state;
    for (int seed = 0; seed < SEEDS; seed++) {
        series s = seeded(seed);
        add(&s, 60, 100, 0.3);
        for (int i = 1; i <= 100; i++)
            add(&s, 1, 100 + 0.1 * i, 0.3);
        add(&s, 60, 110, 0.3);
        assert_int_equal(run(&s), 1);
        assert_int_equal(s.changes[0].kind, DETECT_DRIFT);
        assert_in_range(s.changes[0].index, 60, 80);
        assert_in_range(s.changes[0].end, 145, 175);
        assert_near(s.changes[0].after - s.changes[0].before, 10, 1);
    }
}

static void steps_too_small_alone_add_up_to_a_drift(void **state)
{
    (void)state;
    series s = seeded(1);
    for (int i = 0; i < 4; i++)
        add(&s, 40, 100 + 0.8 * i, 0.02);
    assert_int_equal(run(&s), 1);
    assert_int_equal(s.changes[0].kind, DETECT_DRIFT);
    assert_int_equal(s.changes[0].index, 40);
    assert_int_equal(s.changes[0].end, 120);
}

static void a_step_smaller_than_the_gap_between_modes_is_found(void **state)
{
    (void)state;
    for (int seed = 0; seed < SEEDS; seed++) {
        series s = seeded(seed);
        for (int i = 0; i < 160; i++)
            add(&s, 1, (i < 80 ? 100 : 103) * (erand48(s.seed) < 0.4 ? 1.12 : 1), 0.3);
        assert_int_equal(run(&s), 1);
        assert_in_range(s.changes[0].index, 79, 81);
        assert_near(s.changes[0].after / s.changes[0].before, 1.03, 0.004);
    }
}

static void the_smallest_change_is_an_option(void **state)
{
    (void)state;
    series s = seeded(1);
    add(&s, 20, 100, 0.02);
    add(&s, 20, 100.5, 0.02);
    add(&s, 20, 104, 0.02);
    assert_int_equal(run_with(&s, (detect_options){.min_change = 0.001}), 2);
    assert_int_equal(run(&s), 1);
    assert_int_equal(run_with(&s, (detect_options){.min_change = 0.05}), 0);
}

static void a_change_is_never_under_two_ticks(void **state)
{
    (void)state;
    for (int ticks = 1; ticks <= 2; ticks++) {
        series s = seeded(1);
        add(&s, 20, 1024, 0);
        add(&s, 20, 1024 + 32 * ticks, 0);
        assert_int_equal(run(&s), 1);
        assert_int_equal(run_with(&s, (detect_options){.min_change = 0.01, .tick = 32}), ticks - 1);
        s.values[4] = s.values[11] = 1024 + 32; /* Flicker gives the tick away. */
        assert_int_equal(run(&s), ticks - 1);
    }
}

static void a_large_step_is_not_taken_for_a_tick_because_it_flickered_first(void **state)
{
    (void)state;
    series s = seeded(1);
    add(&s, 40, 32, 0);
    add(&s, 20, 40, 0);
    s.values[4] = s.values[11] = 40;
    assert_int_equal(run(&s), 1);
    assert_int_equal(s.changes[0].index, 40);
}

static void unit_and_sign_make_no_difference(void **state)
{
    (void)state;
    const double factors[] = {1e-300, 1e-9, 1e12, 1e300, -1};
    for (size_t i = 0; i < COUNT_OF(factors); i++) {
        series s = seeded(1);
        add(&s, 20, 100 * factors[i], 0.5 * factors[i]);
        add(&s, 20, 110 * factors[i], 0.5 * factors[i]);
        assert_int_equal(run(&s), 1);
        assert_int_equal(s.changes[0].index, 20);
        assert_near(s.changes[0].after / factors[i], 110, 0.5);
    }
}

static void a_count_that_leaves_zero_is_a_change(void **state)
{
    (void)state;
    series s = seeded(1);
    add(&s, 10, 0, 0);
    add(&s, 3, 48, 0);
    assert_int_equal(run(&s), 1);
    assert_true(s.changes[0].before == 0 && s.changes[0].after == 48);
}

static void gaps_are_passed_over_but_counted(void **state)
{
    (void)state;
    series s = seeded(1);
    add(&s, 15, 100, 0.3);
    add(&s, 4, NAN, 0);
    add(&s, 15, 110, 0.3);
    s.values[3] = INFINITY;
    assert_int_equal(run(&s), 1);
    assert_int_equal(s.changes[0].index, 19);
    assert_int_equal(detect_current_level(s.values, s.count, DETECT_DEFAULTS).first, 19);
    assert_true(isnan(detect_current_level(s.values + 15, 4, DETECT_DEFAULTS).level));
}

static void noise_is_that_of_the_present_level_without_outliers(void **state)
{
    (void)state;
    for (int seed = 0; seed < SEEDS; seed++) {
        series s = seeded(seed);
        add(&s, 100, 100, 3);
        add(&s, 200, 200, 1);
        s.values[150] = 260;
        s.values[280] = 900;
        const detect_level now = detect_current_level(s.values, s.count, DETECT_DEFAULTS);
        assert_int_equal(now.first, 100);
        assert_near(now.level, 200, 0.3);
        assert_near(now.noise, 1, 0.2);
    }
}

static void noise_covers_both_modes(void **state)
{
    (void)state;
    series s = seeded(1);
    for (int i = 0; i < 300; i++)
        add(&s, 1, erand48(s.seed) < 0.5 ? 100 : 110, 0.3);
    assert_near(detect_current_level(s.values, s.count, DETECT_DEFAULTS).noise, 5, 0.3);
}

static void a_young_level_borrows_the_noise_before_it(void **state)
{
    (void)state;
    series s = seeded(1);
    add(&s, 50, 100, 1);
    add(&s, 3, 200, 0);
    const detect_level now = detect_current_level(s.values, s.count, DETECT_DEFAULTS);
    assert_int_equal(now.first, 50);
    assert_near(now.noise, 2, 1);
}

static void any_values_give_ordered_and_finite_changes(void **state)
{
    (void)state;
    const double odd[] = {0,   1,       1.001,    2,       -1,           1e-200,
                          1e9, DBL_MAX, -DBL_MAX, DBL_MIN, DBL_TRUE_MIN, NAN};
    const size_t choices = COUNT_OF(odd);
    for (int seed = 0; seed < 3000; seed++) {
        series s = seeded(seed);
        const size_t variety = 1 + (size_t)nrand48(s.seed) % choices;
        for (int part = seed % 23; part > 0; part--) {
            const double level = odd[(seed + (size_t)nrand48(s.seed) % variety) % choices];
            add(&s, 1 + (size_t)nrand48(s.seed) % 6, level, seed % 3 ? 0 : level * 0.05);
        }
        const detect_options options = {seed % 2 ? 0.01 : 0, seed % 7 ? 0 : 0.5};
        const size_t found = run_with(&s, options);
        for (size_t i = 0; i < found; i++) {
            const detect_change *c = &s.changes[i];
            if (c->index <= (i ? c[-1].end : 0) || c->end < c->index || c->end >= s.count ||
                !isfinite(c->before) || !isfinite(c->after) || c->before == c->after ||
                !(c->strength > 0))
                fail_msg("seed %d: change %zu is %g to %g at %zu", seed, i, c->before, c->after,
                         c->index);
        }
        const detect_level now = detect_current_level(s.values, s.count, options);
        if (now.points && !(isfinite(now.level) && now.noise >= 0))
            fail_msg("seed %d: level %g, noise %g", seed, now.level, now.noise);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_step_is_seen_after_a_huge_one),
        cmocka_unit_test(a_step_is_reported_on_its_third_night_and_stays_put),
        cmocka_unit_test(two_slow_nights_are_outliers_and_three_are_a_revert),
        cmocka_unit_test(a_slow_drift_is_one_change),
        cmocka_unit_test(steps_too_small_alone_add_up_to_a_drift),
        cmocka_unit_test(a_step_smaller_than_the_gap_between_modes_is_found),
        cmocka_unit_test(the_smallest_change_is_an_option),
        cmocka_unit_test(a_change_is_never_under_two_ticks),
        cmocka_unit_test(a_large_step_is_not_taken_for_a_tick_because_it_flickered_first),
        cmocka_unit_test(unit_and_sign_make_no_difference),
        cmocka_unit_test(a_count_that_leaves_zero_is_a_change),
        cmocka_unit_test(gaps_are_passed_over_but_counted),
        cmocka_unit_test(noise_is_that_of_the_present_level_without_outliers),
        cmocka_unit_test(noise_covers_both_modes),
        cmocka_unit_test(a_young_level_borrows_the_noise_before_it),
        cmocka_unit_test(any_values_give_ordered_and_finite_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
