#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "compare/attempts.h"

static const attempt_rules RULES = {{true, true}, .least = 0.01, .cases = 20};

static paired_attempt timed(double base, double head)
{
    return (paired_attempt){{[SIDE_BASE] = {.kind = READING_GOOD, .level = base},
                             [SIDE_HEAD] = {.kind = READING_GOOD, .level = head}}};
}

static void fill(paired_attempt *attempts, paired_attempt each)
{
    for (int i = 0; i < ATTEMPTS_MOST; i++)
        attempts[i] = each;
}

static attempt_verdict judge(const paired_attempt *attempts)
{
    return attempts_judge(attempts, ATTEMPTS_MOST, &RULES);
}

static double normal(unsigned short seed[3])
{
    const double radius = sqrt(-2 * log(1 - erand48(seed)));
    return radius * cos(2 * M_PI * erand48(seed));
}

static void even_a_huge_change_counts_only_after_fresh_attempts(void **state)
{
    (void)state;
    paired_attempt attempts[ATTEMPTS_MOST];
    fill(attempts, timed(100, 500));
    assert_false(attempts_judge(attempts, 4, &RULES).settled);
    assert_int_equal(judge(attempts).direction, 1);
    assert_int_equal(judge(attempts).used, 5);
    fill(attempts, timed(100, 100.8));
    assert_int_equal(judge(attempts).direction, 0);
    fill(attempts, timed(0, -3));
    assert_int_equal(judge(attempts).direction, -1);
}

static void one_wild_attempt_does_not_hide_a_slowdown(void **state)
{
    (void)state;
    paired_attempt attempts[ATTEMPTS_MOST];
    fill(attempts, timed(100, 102));
    attempts[2] = timed(300, 102);
    assert_int_equal(judge(attempts).direction, 1);
    assert_int_not_equal(judge(attempts).shown[SIDE_BASE], 2);
}

static void going_second_is_not_a_regression(void **state)
{
    (void)state;
    paired_attempt attempts[ATTEMPTS_MOST];
    for (int i = 0; i < ATTEMPTS_MOST; i++)
        attempts[i] = i % 2 ? timed(110, 100) : timed(100, 110);
    assert_int_equal(judge(attempts).direction, 0);
    assert_true(judge(attempts).noisy);
}

static void throttling_is_measured_again_and_never_a_regression(void **state)
{
    (void)state;
    paired_attempt attempts[ATTEMPTS_MOST], throttled = timed(100, 150);
    throttled.sides[SIDE_HEAD].throttled = true;
    fill(attempts, throttled);
    assert_true(judge(attempts).throttled);
    assert_int_equal(judge(attempts).direction, 0);
    attempts[1] = timed(100, 100);
    assert_false(judge(attempts).throttled);
    assert_int_equal(judge(attempts).used, 2);
}

static void an_error_must_repeat_but_one_wrong_answer_stands(void **state)
{
    (void)state;
    paired_attempt attempts[ATTEMPTS_MOST];
    fill(attempts, timed(100, 100));
    attempts[0].sides[SIDE_HEAD].kind = READING_ERROR;
    assert_false(judge(attempts).head_lost);
    assert_int_equal(judge(attempts).head_failures, 1);
    attempts[2].sides[SIDE_HEAD].kind = READING_ERROR;
    assert_true(judge(attempts).head_lost);
    fill(attempts, timed(100, 100));
    attempts[0].sides[SIDE_HEAD].kind = READING_WRONG;
    assert_true(judge(attempts).head_lost);
    assert_int_equal(judge(attempts).shown[SIDE_HEAD], 0);
    attempts[1].sides[SIDE_BASE].kind = READING_CUT_SHORT;
    assert_false(judge(attempts).settled);
}

static void the_level_barely_moves_where_the_median_jumps_between_modes(void **state)
{
    (void)state;
    double fewer[ATTEMPT_QUANTILES], more[ATTEMPT_QUANTILES];
    for (int i = 0; i < ATTEMPT_QUANTILES; i++) {
        fewer[i] = i > 10 ? 61200 : 60000;
        more[i] = i >= 10 ? 61200 : 60000;
    }
    assert_true(more[10] / fewer[10] > 1.019);
    assert_true(attempts_level(more) / attempts_level(fewer) < 1.002);
}

/* At these levels of noise the least change protects nothing, so this tries the tests alone. */
static void equal_code_fails_under_one_gate_in_a_hundred_however_noisy(void **state)
{
    (void)state;
    enum { GATES = 500 };
    unsigned short seed[3] = {7, 7, 7};
    int accused = 0;
    for (int i = 0; i < GATES * (int)RULES.cases; i++) {
        const double noise = i % 2 ? 0.03 : 0.3;
        paired_attempt attempts[ATTEMPTS_MOST];
        for (int k = 0; k < ATTEMPTS_MOST; k++)
            attempts[k] = timed(100, 100 * exp(noise * normal(seed)));
        assert_true(judge(attempts).settled);
        accused += judge(attempts).direction > 0;
    }
    assert_in_range(accused, 0, GATES / 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(even_a_huge_change_counts_only_after_fresh_attempts),
        cmocka_unit_test(one_wild_attempt_does_not_hide_a_slowdown),
        cmocka_unit_test(going_second_is_not_a_regression),
        cmocka_unit_test(throttling_is_measured_again_and_never_a_regression),
        cmocka_unit_test(an_error_must_repeat_but_one_wrong_answer_stands),
        cmocka_unit_test(the_level_barely_moves_where_the_median_jumps_between_modes),
        cmocka_unit_test(equal_code_fails_under_one_gate_in_a_hundred_however_noisy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
