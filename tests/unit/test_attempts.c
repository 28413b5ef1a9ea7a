#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "gate/attempts.h"

static const attempt_rules RULES = {{true, true}, .min_change = 0.01, .cases = 20};

static paired_attempt timed(double base, double head)
{
    return (paired_attempt){{[SIDE_BASE] = {.kind = READING_GOOD, .level = base},
                             [SIDE_HEAD] = {.kind = READING_GOOD, .level = head}}};
}

static void fill(paired_attempt *attempts, paired_attempt each)
{
    for (int i = 0; i < MAX_ATTEMPTS; i++)
        attempts[i] = each;
}

static paired_attempt with_intervals(paired_attempt attempt)
{
    attempt.sides[SIDE_BASE].error = attempt.sides[SIDE_HEAD].error = 0.001;
    return attempt;
}

/* As the scheduler does: one more attempt until the case is settled. */
static attempt_verdict judge_by(const paired_attempt *attempts, const attempt_rules *rules)
{
    attempt_verdict verdict = {0};
    for (size_t count = 1; count <= MAX_ATTEMPTS && !verdict.settled; count++)
        verdict = attempts_judge(attempts, count, rules);
    return verdict;
}

static attempt_verdict judge(const paired_attempt *attempts)
{
    return judge_by(attempts, &RULES);
}

typedef enum { PASS, INCONCLUSIVE, FAIL } outcome;

static outcome outcome_by(const paired_attempt *attempts, const attempt_rules *rules)
{
    const attempt_verdict verdict = judge_by(attempts, rules);
    assert_true(verdict.settled);
    if (verdict.head_lost || verdict.direction == (rules->higher_is_better ? -1 : 1))
        return FAIL;
    return verdict.slowdown_possible || verdict.errors_on_both || verdict.throttled ? INCONCLUSIVE
                                                                                    : PASS;
}

static outcome outcome_of(const paired_attempt *attempts)
{
    return outcome_by(attempts, &RULES);
}

static double normal(unsigned short seed[3])
{
    const double radius = sqrt(-2 * log(1 - erand48(seed)));
    return radius * cos(2 * M_PI * erand48(seed));
}

static void even_a_huge_change_counts_only_after_fresh_attempts(void **state)
{
    (void)state;
    paired_attempt attempts[MAX_ATTEMPTS];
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
    paired_attempt attempts[MAX_ATTEMPTS];
    fill(attempts, timed(100, 102));
    attempts[2] = timed(300, 102);
    assert_int_equal(judge(attempts).direction, 1);
    assert_int_not_equal(judge(attempts).shown[SIDE_BASE], 2);
}

static void going_second_is_not_a_regression(void **state)
{
    (void)state;
    paired_attempt attempts[MAX_ATTEMPTS];
    for (int i = 0; i < MAX_ATTEMPTS; i++)
        attempts[i] = i % 2 ? timed(110, 100) : timed(100, 110);
    assert_int_equal(judge(attempts).direction, 0);
    assert_true(judge(attempts).noisy);
}

static void throttling_is_measured_again_and_never_a_regression(void **state)
{
    (void)state;
    paired_attempt attempts[MAX_ATTEMPTS], throttled = timed(100, 150);
    throttled.sides[SIDE_HEAD].throttled = true;
    fill(attempts, throttled);
    assert_true(judge(attempts).throttled);
    assert_int_equal(judge(attempts).direction, 0);
    attempts[1] = with_intervals(timed(100, 100));
    assert_false(judge(attempts).throttled);
    assert_int_equal(judge(attempts).used, 2);
}

static void a_throttled_base_does_not_hide_a_slower_head(void **state)
{
    (void)state;
    paired_attempt attempts[MAX_ATTEMPTS], both_slow = with_intervals(timed(150, 150));
    both_slow.sides[SIDE_BASE].throttled = true;
    fill(attempts, both_slow);
    assert_int_equal(outcome_of(attempts), INCONCLUSIVE);
    both_slow.sides[SIDE_HEAD].throttled = true;
    fill(attempts, both_slow);
    assert_int_equal(outcome_of(attempts), PASS);
    attempts[1].sides[SIDE_HEAD].level = 450;
    assert_true(judge(attempts).used > 3);
}

static void one_attempt_settles_a_case_only_with_both_intervals(void **state)
{
    (void)state;
    paired_attempt attempts[MAX_ATTEMPTS];
    fill(attempts, with_intervals(timed(100, 100)));
    assert_int_equal(judge(attempts).used, 1);
    attempts[0].sides[SIDE_HEAD].error = 0;
    assert_int_equal(judge(attempts).used, 2);
}

static void one_lucky_attempt_does_not_clear_a_head_that_was_slow(void **state)
{
    (void)state;
    paired_attempt attempts[MAX_ATTEMPTS];
    fill(attempts, with_intervals(timed(100, 120)));
    attempts[1] = with_intervals(timed(100, 100));
    assert_int_equal(outcome_of(attempts), FAIL);
}

static void fill_alternating(paired_attempt *attempts, double low, double high)
{
    for (int i = 0; i < MAX_ATTEMPTS; i++)
        attempts[i] = timed(100, i % 2 ? low : high);
}

static void an_undecided_case_passes_only_if_five_percent_is_ruled_out(void **state)
{
    (void)state;
    paired_attempt attempts[MAX_ATTEMPTS];
    fill_alternating(attempts, 97, 104);
    assert_true(judge(attempts).noisy);
    assert_int_equal(outcome_of(attempts), PASS);
    fill_alternating(attempts, 90, 130);
    assert_int_equal(outcome_of(attempts), INCONCLUSIVE);
    assert_int_equal(outcome_by(attempts, &(attempt_rules){{true, true}, 0.5, .cases = 20}), PASS);
    fill_alternating(attempts, 50, 110); /* probably faster */
    assert_int_equal(judge(attempts).direction, 0);
    assert_int_equal(outcome_of(attempts), PASS);
    assert_int_equal(
        outcome_by(attempts, &(attempt_rules){{true, true}, 0.01, 20, .higher_is_better = true}),
        INCONCLUSIVE);
}

/* Equal code, but for the failures in `base` and `head`: a letter for each attempt, of e (error),
 * f (fault), w (wrong), s (skipped), c (cut short) and . (good). */
static void fill_failing(paired_attempt *attempts, const char *base, const char *head)
{
    static const reading_kind kinds[128] = {
        ['.'] = READING_GOOD,  ['e'] = READING_ERROR, ['f'] = READING_FAULT,
        ['w'] = READING_WRONG, ['s'] = READING_NONE,  ['c'] = READING_CUT_SHORT};
    fill(attempts, timed(100, 100));
    for (size_t i = 0; base[i]; i++)
        attempts[i].sides[SIDE_BASE].kind = kinds[(unsigned char)base[i]];
    for (size_t i = 0; head[i]; i++)
        attempts[i].sides[SIDE_HEAD].kind = kinds[(unsigned char)head[i]];
}

static void an_error_earns_ten_attempts_and_counts_if_it_recurs(void **state)
{
    (void)state;
    static const struct {
        const char *base, *head;
        outcome wanted;
        size_t used, base_failures, head_failures;
    } cases[] = {
        {"", "e", PASS, 11, 0, 1},
        {"e", "", PASS, 11, 1, 0},
        {"e", "e", PASS, 11, 1, 1},
        {"f..f", "", PASS, 11, 2, 0},
        {"", "e.........e", FAIL, 11, 0, 0},
        {"", "eeeee", FAIL, 5, 0, 0},
        {"", "f", FAIL, 11, 0, 0},
        {"", ".f", FAIL, 12, 0, 0},
        {"", "w", FAIL, 2, 0, 0},
        {"", "s", PASS, 3, 0, 1},
        {"ee", "ee", INCONCLUSIVE, 2, 0, 0},
        {".....ee", "e.e", INCONCLUSIVE, 7, 0, 0},
        {".....e", "e.e", FAIL, 11, 0, 0},
        {"e", "f", FAIL, 11, 0, 0},
        {"f", "fffff", FAIL, 5, 0, 0},
        {"e", "...e", INCONCLUSIVE, 11, 0, 0},
        {"f", "f", INCONCLUSIVE, 11, 0, 0},
        {"w", "f", INCONCLUSIVE, 1, 0, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        paired_attempt attempts[MAX_ATTEMPTS];
        fill_failing(attempts, cases[i].base, cases[i].head);
        const attempt_verdict verdict = judge(attempts);
        if (outcome_of(attempts) != cases[i].wanted || verdict.used != cases[i].used ||
            verdict.base_failures != cases[i].base_failures ||
            verdict.head_failures != cases[i].head_failures)
            fail_msg("base \"%s\", head \"%s\": outcome %d after %zu attempts", cases[i].base,
                     cases[i].head, outcome_of(attempts), verdict.used);
        assert_int_equal(
            attempts_is_failure(attempts[verdict.shown[SIDE_HEAD]].sides[SIDE_HEAD].kind),
            cases[i].wanted != PASS);
    }
}

static void a_fault_reopens_a_settled_case_and_a_cancel_leaves_one_open(void **state)
{
    (void)state;
    paired_attempt attempts[MAX_ATTEMPTS];
    fill_failing(attempts, "", "....f");
    assert_int_equal(judge(attempts).used, 2);
    assert_true(attempts_judge(attempts, 5, &RULES).head_lost);
    fill_failing(attempts, ".c", "w");
    assert_false(judge(attempts).settled);
}

static void a_flaky_base_does_not_excuse_a_slower_head(void **state)
{
    (void)state;
    static const char *const bases[] = {"ee.ee.ee.ee", "w", "s.sss"};
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        paired_attempt attempts[MAX_ATTEMPTS];
        fill_failing(attempts, bases[i], "");
        for (int k = 0; k < MAX_ATTEMPTS; k++)
            attempts[k].sides[SIDE_HEAD].level = 300;
        assert_int_equal(outcome_of(attempts), FAIL);
    }
}

/* The head is worse by `factor`, with this much noise between its processes. Its intervals, where
 * it has any, show that noise. */
static void fill_noisy(paired_attempt *attempts, const attempt_rules *rules, double factor,
                       double noise, bool has_intervals, unsigned short seed[3])
{
    for (int i = 0; i < MAX_ATTEMPTS; i++) {
        const double worse = factor * exp(noise * normal(seed));
        attempts[i] = timed(100 * exp(0.002 * normal(seed)),
                            rules->higher_is_better ? 100 / worse : 100 * worse);
        attempts[i].sides[SIDE_BASE].error = has_intervals ? 0.002 : 0;
        attempts[i].sides[SIDE_HEAD].error = has_intervals ? noise : 0;
    }
}

static const double SLOWDOWNS[] = {1.1, 1.2, 1.5, 2, 3, 10, 100};

/* Rule 2. Each trial meets every slowdown with the same noise. */
static void a_slower_head_is_never_judged_more_kindly(void **state)
{
    (void)state;
    for (unsigned short trial = 0; trial < 120; trial++) {
        const double noise = (const double[]){0.001, 0.01, 0.03, 0.05, 0.1}[trial % 5];
        const attempt_rules rules = {
            {true, true}, 0.01, trial % 3 ? 20 : 10000, .higher_is_better = trial / 5 % 2};
        outcome before = INCONCLUSIVE;
        for (size_t i = 0; i < COUNT_OF(SLOWDOWNS); i++) {
            paired_attempt attempts[MAX_ATTEMPTS];
            fill_noisy(attempts, &rules, SLOWDOWNS[i], noise, trial / 10 % 2,
                       (unsigned short[]){trial, 2, 3});
            const outcome now = outcome_by(attempts, &rules);
            if (now < before)
                fail_msg("trial %d: outcome %d at %g x, after %d", trial, now, SLOWDOWNS[i],
                         before);
            before = now;
        }
        assert_int_equal(before, FAIL);
    }
}

/* Rules 3 and 4. Ruling a slowdown out is a test with a chance of 1 in 100 of a mistake. */
static void a_head_cannot_hide_a_slowdown_in_its_own_noise(void **state)
{
    (void)state;
    enum { TRIALS = 200 };
    unsigned short seed[3] = {3, 4, 5};
    for (const double *noise = (const double[]){0.05, 0.15, 0.5, 0}; *noise > 0; noise++) {
        int passed = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            paired_attempt attempts[MAX_ATTEMPTS];
            fill_noisy(attempts, &RULES, SLOWDOWNS[trial % 3], *noise, trial % 2, seed);
            passed += outcome_of(attempts) == PASS;
        }
        assert_in_range(passed, 0, TRIALS / 100);
    }
}

/* Rule 2: whatever else happened, one more failure of the head does not help it to pass. */
static void one_more_fault_of_the_head_never_passes(void **state)
{
    (void)state;
    unsigned short seed[3] = {5, 6, 7};
    for (int trial = 0; trial < 1000; trial++) {
        paired_attempt attempts[MAX_ATTEMPTS];
        fill(attempts, timed(100, 100));
        for (int i = 0; i < MAX_ATTEMPTS * SIDES; i++) {
            if (erand48(seed) < 0.2)
                attempts[i / SIDES].sides[i % SIDES].kind =
                    (reading_kind)(erand48(seed) * READING_CUT_SHORT);
        }
        const size_t at = (size_t)(erand48(seed) * (double)judge(attempts).used);
        attempts[at].sides[SIDE_HEAD].kind = READING_FAULT;
        assert_int_not_equal(outcome_of(attempts), PASS);
    }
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

/* At these levels of noise the minimum change protects nothing, so this tries the tests alone. */
static void equal_code_fails_under_one_gate_in_a_hundred_however_noisy(void **state)
{
    (void)state;
    enum { GATES = 500 };
    unsigned short seed[3] = {7, 7, 7};
    int accused = 0;
    for (int i = 0; i < GATES * (int)RULES.cases; i++) {
        const double noise = i % 2 ? 0.03 : 0.3;
        paired_attempt attempts[MAX_ATTEMPTS];
        for (int k = 0; k < MAX_ATTEMPTS; k++)
            attempts[k] = timed(100, 100 * exp(noise * normal(seed)));
        const attempt_verdict verdict = attempts_judge(attempts, MAX_ATTEMPTS, &RULES);
        assert_true(verdict.settled);
        accused += verdict.direction > 0;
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
        cmocka_unit_test(a_throttled_base_does_not_hide_a_slower_head),
        cmocka_unit_test(one_attempt_settles_a_case_only_with_both_intervals),
        cmocka_unit_test(one_lucky_attempt_does_not_clear_a_head_that_was_slow),
        cmocka_unit_test(an_undecided_case_passes_only_if_five_percent_is_ruled_out),
        cmocka_unit_test(an_error_earns_ten_attempts_and_counts_if_it_recurs),
        cmocka_unit_test(a_fault_reopens_a_settled_case_and_a_cancel_leaves_one_open),
        cmocka_unit_test(a_flaky_base_does_not_excuse_a_slower_head),
        cmocka_unit_test(a_slower_head_is_never_judged_more_kindly),
        cmocka_unit_test(a_head_cannot_hide_a_slowdown_in_its_own_noise),
        cmocka_unit_test(one_more_fault_of_the_head_never_passes),
        cmocka_unit_test(the_level_barely_moves_where_the_median_jumps_between_modes),
        cmocka_unit_test(equal_code_fails_under_one_gate_in_a_hundred_however_noisy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
