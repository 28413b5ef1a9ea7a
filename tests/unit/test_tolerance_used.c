#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "model/accuracy.h"

static double used_in(const char *text)
{
    cJSON *accuracy = json_parse(text);
    const double used = accuracy_tolerance_used(accuracy);
    cJSON_Delete(accuracy);
    return used;
}

static void the_share_used_is_the_worst_of_the_result_and_its_outputs(void **state)
{
    (void)state;
    assert_true(used_in("{\"tolerance_used\":0.25}") == 0.25);
    assert_true(used_in("{\"outputs\":[{\"tolerance_used\":0.75},{},{\"tolerance_used\":0}]}") ==
                0.75);
    assert_true(used_in("{\"tolerance_used\":0.5,\"outputs\":[{\"tolerance_used\":0.25}]}") == 0.5);
}

static void a_share_that_is_not_given_is_unknown(void **state)
{
    (void)state;
    assert_true(isnan(accuracy_tolerance_used(NULL)));
    assert_true(isnan(used_in("{\"checked_share\":1}")));
    assert_true(isnan(used_in("{\"tolerance_used\":\"0.9\",\"outputs\":[1]}")));
}

static void accuracy_worsens_by_growing_threefold_to_over_half(void **state)
{
    (void)state;
    assert_true(accuracy_has_worsened(0.005, 0.9));
    assert_true(accuracy_has_worsened(0, 0.51));
    assert_true(accuracy_has_worsened(0.25, 0.75));
    assert_false(accuracy_has_worsened(0.005, 0.5));
    assert_false(accuracy_has_worsened(0.4, 0.9));
    assert_false(accuracy_has_worsened(0.9, 0.005));
    assert_false(accuracy_has_worsened(NAN, 0.9));
    assert_false(accuracy_has_worsened(0.005, NAN));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_share_used_is_the_worst_of_the_result_and_its_outputs),
        cmocka_unit_test(a_share_that_is_not_given_is_unknown),
        cmocka_unit_test(accuracy_worsens_by_growing_threefold_to_over_half),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
