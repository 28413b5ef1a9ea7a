#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runner/unified_memory.h"

#define GB INT64_C(1000000000)

static void the_page_cache_of_an_integrated_gpu_counts_as_free(void **state)
{
    (void)state;
    assert_int_equal(unified_free_bytes(true, 41 * GB, 128 * GB, 115 * GB), 115 * GB);
}

static void a_gpu_with_its_own_memory_may_try_for_all_of_it_and_no_more(void **state)
{
    (void)state;
    assert_int_equal(unified_free_bytes(false, 10 * GB, 96 * GB, 400 * GB), 96 * GB);
    assert_int_equal(unified_free_bytes(false, 10 * GB, 96 * GB, 20 * GB), 30 * GB);
}

static void without_the_drivers_figure_nothing_looks_leaked(void **state)
{
    (void)state;
    assert_int_equal(unified_held_bytes(NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_page_cache_of_an_integrated_gpu_counts_as_free),
        cmocka_unit_test(a_gpu_with_its_own_memory_may_try_for_all_of_it_and_no_more),
        cmocka_unit_test(without_the_drivers_figure_nothing_looks_leaked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
