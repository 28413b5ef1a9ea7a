/* Narrow floats, errors against a tolerance, the slices checked, and impossible figures. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runner/reference.h"

enum { BLOCKS = 100, ELEMENTS = BLOCKS * ERROR_BLOCK_ELEMENTS };

static double got[ELEMENTS], expected[ELEMENTS];

static void start_equal(void)
{
    for (uint64_t i = 0; i < ELEMENTS; i++)
        got[i] = expected[i] = kb_random_normal(1, i);
}

static accuracy judge(kb_tolerance tolerance)
{
    comparison pair = {{.data = got, .dtype = KB_F64}, expected, 0, ELEMENTS, tolerance, 0, 0};
    error_totals blocks[BLOCKS];
    host_backend.compare(&pair, blocks);
    accuracy judged = accuracy_judge(blocks, BLOCKS, tolerance);
    pair.ceiling = accuracy_ceiling(blocks, BLOCKS, tolerance);
    host_backend.compare(&pair, blocks);
    accuracy_judge_rest(&judged, blocks, BLOCKS, tolerance);
    return judged;
}

static void a_mask_or_a_few_outliers_hide_no_wrong_value_among_the_rest(void **state)
{
    (void)state;
    const struct {
        double offset, scale;
        int period, count;
    } dominant[] = {{-1e9, 1, 2, 1},    {-1e9, 0, 100, 99}, {-1e4, 0, 2, 1},
                    {-3.4e38, 0, 2, 1}, {0, 1e9, 5000, 1},  {1e9, 0, ELEMENTS, 1}};
    const kb_tolerance bf16 = {-1, 0, 0x1p-7};
    for (size_t d = 0; d < sizeof dominant / sizeof *dominant; d++) {
        for (int i = 0; i < ELEMENTS; i++) {
            expected[i] = kb_random_normal(1, (uint64_t)i);
            if (i % dominant[d].period < dominant[d].count)
                expected[i] = dominant[d].offset + dominant[d].scale * expected[i];
            got[i] = expected[i] * (1 + 0x1p-8) + 0x1p-7 * kb_random_normal(2, (uint64_t)i);
        }
        assert_true(judge(bf16).tolerance_used <= 1);
        got[ELEMENTS - 1] += 0.5;
        const accuracy judged = judge(bf16);
        assert_true(judged.tolerance_used > 1);
        assert_int_equal(judged.totals.worst_element, ELEMENTS - 1);
    }
}

static void small_values_may_be_flushed_or_keep_the_rounding_of_sums_that_cancel(void **state)
{
    (void)state;
    const kb_tolerance bf16 = {-1, 0, 0x1p-7};
    for (uint64_t i = 0; i < ELEMENTS; i++) { /* a softmax with one winner in each row */
        expected[i] = i % 64 ? 1e-3 * kb_random_uniform(1, i) : 0.97;
        got[i] = i % 64 ? 0 : expected[i];
    }
    assert_true(judge(bf16).tolerance_used <= 1);
    for (uint64_t i = 0; i < ELEMENTS; i++) { /* a first row that is zero but for rounding */
        expected[i] = i < 128 ? 0.01 * kb_random_normal(1, i) : 1e5 * exp(kb_random_normal(1, i));
        got[i] = expected[i] + 100 * kb_random_normal(2, i);
    }
    assert_true(judge(bf16).tolerance_used <= 1);
    for (uint64_t i = 0; i < ELEMENTS; i++) { /* a matrix times its inverse, scaled */
        expected[i] = i % 641 ? 1e-12 * kb_random_normal(1, i) : 4096;
        got[i] = expected[i] + 0.1 * kb_random_normal(2, i);
    }
    assert_true(judge(bf16).tolerance_used <= 1);
}

static void one_bad_block_cannot_hide_in_the_norm(void **state)
{
    (void)state;
    start_equal();
    for (int i = 0; i < ERROR_BLOCK_ELEMENTS; i++)
        got[i] *= 1.05;
    const accuracy judged = judge((kb_tolerance){-1, 0, 0.01});
    assert_true(judged.norm_error < 0.01);
    assert_true(judged.tolerance_used > 1);
    assert_int_equal(judged.tightest, BOUND_BLOCK);
}

static void a_bound_on_the_norm_catches_one_lost_element_but_not_rounding(void **state)
{
    (void)state;
    const kb_tolerance bf16 = {-1, 0, 0x1p-7};
    for (uint64_t i = 0; i < ELEMENTS; i++) { /* Heavy tails, as in a softmax. */
        expected[i] = exp(2 * kb_random_normal(1, i));
        got[i] = expected[i] * (1 + 0x1p-7 * (2 * kb_random_uniform(2, i) - 1));
    }
    assert_true(judge(bf16).tolerance_used <= 1);
    start_equal();
    got[ELEMENTS - 1] = 0, expected[ELEMENTS - 1] = 0.5;
    const accuracy judged = judge(bf16);
    assert_true(judged.tolerance_used > 1);
    assert_int_equal(judged.tightest, BOUND_GROSS);
    assert_int_equal(judged.totals.worst_element, ELEMENTS - 1);
}

static void a_tolerance_that_a_constant_meets_proves_only_a_close_answer(void **state)
{
    (void)state;
    const kb_tolerance loose[] = {{-1, 0, 0.3}, {0, 6, -1}, {0.1, 6, 0.3}}, tight = {-1, 0, 0.01};
    for (size_t t = 0; t < 3; t++) {
        for (uint64_t i = 0; i < ELEMENTS; i++)
            got[i] = expected[i] = 10 + kb_random_normal(1, i);
        assert_true(judge(loose[t]).loose && !judge(loose[t]).proves_nothing);
        assert_false(judge(tight).loose);
        for (uint64_t i = 0; i < ELEMENTS; i++)
            got[i] = 10;
        assert_true(judge(loose[t]).tolerance_used <= 1 && judge(loose[t]).proves_nothing);
    }
}

static void no_tolerance_passes_an_answer_that_is_little_better_than_a_constant(void **state)
{
    (void)state;
    const kb_tolerance wide[] = {{-1, 0, 0.7}, {0.7, 0, -1}};
    for (size_t t = 0; t < 2; t++) {
        for (uint64_t i = 0; i < ELEMENTS; i++)
            got[i] = expected[i] = kb_random_normal(1, i);
        assert_false(judge(wide[t]).loose);
        for (uint64_t i = 0; i < ELEMENTS; i++)
            got[i] *= 0.35;
        assert_true(judge(wide[t]).tolerance_used <= 1 && judge(wide[t]).proves_nothing);
    }
}

static void only_equal_infinities_agree_under_any_tolerance(void **state)
{
    (void)state;
    const double pairs[][2] = {
        {NAN, NAN}, {1, NAN}, {NAN, 1}, {1, INFINITY}, {INFINITY, -INFINITY}};
    const kb_tolerance tolerances[] = {{1e300, 1e300, -1}, {-1, 0, 1e300}, {-1, 0, -1}};
    start_equal();
    for (size_t t = 0; t < 3; t++) {
        for (size_t i = 0; i < 5; i++) {
            got[5] = pairs[i][0], expected[5] = pairs[i][1];
            assert_true(judge(tolerances[t]).tolerance_used > 1);
        }
        got[5] = expected[5] = -INFINITY;
        assert_true(judge(tolerances[t]).tolerance_used == 0);
    }
}

static void chosen_slices_include_both_ends_and_never_overlap(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 2000; seed++) {
        const int64_t slices = 1 + (int64_t)(kb_random_bits(seed, 0) % (seed % 2 ? 40 : 100000));
        const double share = pow(kb_random_uniform(seed, 1), 3);
        kb_range runs[MAX_SLICE_RUNS];
        const size_t count = reference_choose_slices(slices, share, seed, runs);
        int64_t end = 0, total = 0;
        for (size_t i = 0; i < count; i++) {
            assert_true(runs[i].first >= end);
            end = runs[i].first + runs[i].count;
            total += runs[i].count;
        }
        assert_int_equal(runs[0].first, 0);
        assert_int_equal(end, slices);
        assert_true((double)total >= share * (double)slices);
        assert_true((double)total <= share * (double)slices + MAX_SLICE_RUNS + 2);
    }
}

static void narrow_floats_round_to_nearest_with_ties_to_even(void **state)
{
    (void)state;
    const int formats[][2] = {{5, 10}, {8, 7}, {4, 3}, {5, 2}};
    for (size_t f = 0; f < 4; f++) {
        const int e = formats[f][0], m = formats[f][1];
        for (uint32_t bits = 0; isfinite(kb_widen(bits + 1, e, m)); bits++) {
            const double low = kb_widen(bits, e, m), middle = (low + kb_widen(bits + 1, e, m)) / 2;
            assert_int_equal(kb_narrow(low, e, m), bits);
            assert_int_equal(kb_narrow(-low, e, m), bits | 1U << (e + m));
            assert_int_equal(kb_narrow(nextafter(middle, 0), e, m), bits);
            assert_int_equal(kb_narrow(middle, e, m), bits + bits % 2);
            assert_int_equal(kb_narrow(nextafter(middle, INFINITY), e, m), bits + 1);
        }
        assert_true(isnan(kb_widen(kb_narrow(NAN, e, m), e, m)));
    }
    assert_true(kb_widen(0x7BFF, 5, 10) == 65504 && kb_widen(1, 5, 10) == 0x1p-24);
    assert_true(isinf(kb_widen(kb_narrow(65520, 5, 10), 5, 10)));
    assert_true(kb_widen(kb_narrow(1e9, 4, 3), 4, 3) == 448 && kb_widen(1, 4, 3) == 0x1p-9);
}

static void an_offset_leads_back_to_its_element_in_any_layout(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        kb_tensor declared = {.role = KB_OUTPUT, .rank = (int32_t)(seed % 5)};
        int64_t stride = 1 + (int64_t)(seed % 2);
        for (int i = 0; i < declared.rank; i++) {
            const int dim = (int)((seed / 5 + (uint64_t)i) % (uint64_t)declared.rank);
            const uint64_t bits = kb_random_bits(seed, (uint64_t)i);
            declared.shape[dim] = 1 + (int64_t)(bits % 4);
            declared.strides[dim] = stride;
            stride = stride * declared.shape[dim] + (int64_t)(bits / 4 % 3);
        }
        const kb_view view = kb_view_of(&declared);
        for (int64_t element = 0; element < view.end; element++)
            assert_int_equal(tensor_element_at(&declared, kb_offset(&view, element)), element);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mask_or_a_few_outliers_hide_no_wrong_value_among_the_rest),
        cmocka_unit_test(small_values_may_be_flushed_or_keep_the_rounding_of_sums_that_cancel),
        cmocka_unit_test(one_bad_block_cannot_hide_in_the_norm),
        cmocka_unit_test(a_bound_on_the_norm_catches_one_lost_element_but_not_rounding),
        cmocka_unit_test(a_tolerance_that_a_constant_meets_proves_only_a_close_answer),
        cmocka_unit_test(no_tolerance_passes_an_answer_that_is_little_better_than_a_constant),
        cmocka_unit_test(only_equal_infinities_agree_under_any_tolerance),
        cmocka_unit_test(chosen_slices_include_both_ends_and_never_overlap),
        cmocka_unit_test(an_offset_leads_back_to_its_element_in_any_layout),
        cmocka_unit_test(narrow_floats_round_to_nearest_with_ties_to_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
