#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "util/cron.h"
#include "util/iso_time.h"

static void assert_next(const char *cron, const char *after, const char *expected)
{
    kb_error err;
    cron_spec spec;
    int64_t after_ms = 0;
    assert_true(cron_parse(cron, &spec, &err) && iso_time_parse(after, &after_ms, &err));
    assert_string_equal(iso_time_format(cron_next_ms(&spec, CRON_LOCAL, after_ms)).text, expected);
}

static void daylight_saving_neither_drops_nor_doubles_a_run(void **state)
{
    (void)state;
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
    assert_next("30 2 * * *", "2026-03-28T12:00:00Z", "2026-03-29T01:00:00Z");
    assert_next("30 2 * * *", "2026-10-24T12:00:00Z", "2026-10-25T00:30:00Z");
    assert_next("30 2 * * *", "2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z");
    assert_next("30 2 * * *", "2026-10-25T01:10:00Z", "2026-10-26T01:30:00Z");
    assert_next("30 * * * *", "2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z");
    assert_next("0 12 29 feb *", "2026-06-01T00:00:00Z", "2028-02-29T11:00:00Z");
    assert_next("0 12 * * sat-sun", "2026-12-26T12:00:00Z", "2026-12-27T11:00:00Z");
}

static void nonsense_is_refused(void **state)
{
    (void)state;
    const char *const bad[] = {"",
                               "* * * *",
                               "* * * * * *",
                               "60 * * * *",
                               "*/0 * * * *",
                               "5-1 * * * *",
                               "1,,2 * * * *",
                               "0 0 30 2 *",
                               "0 0 0 * *",
                               "x * * * *",
                               "1- * * * *",
                               "99999999999 * * * *"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(cron_parse(bad[i], &(cron_spec){0}, &(kb_error){0}));
}

static void the_next_time_is_the_one_that_a_walk_by_minutes_finds(void **state)
{
    (void)state;
    unsigned seed = 7;
    for (int round = 0; round < 200; round++) {
        const int step = 1 + rand_r(&seed) % 59, hour = rand_r(&seed) % 24;
        const int day = 1 + rand_r(&seed) % 31, weekday = rand_r(&seed) % 8;
        char text[64];
        snprintf(text, sizeof text, "*/%d %d-23 %d * %d", step, hour, day, weekday);
        cron_spec spec;
        assert_true(cron_parse(text, &spec, &(kb_error){0}));
        const time_t after = 1700000000 + rand_r(&seed) % 100000000;
        time_t expected = after - after % 60;
        struct tm at;
        do {
            expected += 60;
            gmtime_r(&expected, &at);
        } while (at.tm_min % step || at.tm_hour < hour ||
                 (at.tm_mday != day && at.tm_wday != weekday % 7));
        if (cron_next_ms(&spec, CRON_UTC, after * 1000) != expected * 1000)
            fail_msg("\"%s\" after %ld", text, (long)after);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(daylight_saving_neither_drops_nor_doubles_a_run),
        cmocka_unit_test(nonsense_is_refused),
        cmocka_unit_test(the_next_time_is_the_one_that_a_walk_by_minutes_finds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
