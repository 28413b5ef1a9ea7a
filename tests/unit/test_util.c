#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "util/child.h"
#include "util/iso_time.h"
#include "util/jsonc.h"
#include "util/quantity.h"

static kb_error err;

static void a_syntax_error_gives_its_line_column_and_path(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "f:1:1: expected a value, but the text ends here"},
        {"{\"a\": [1,\n 2 3]}", "f:2:4: a: expected `,` or `]`, found `3`"},
        {"{\"é\": 1, \"é\": 2}", "f:1:10: duplicate key \"é\""},
        {"[{\"a\": NaN}]", "f:1:8: [0]: expected a value, found `NaN`"},
        {"[01]", "f:1:2: this is not a valid number"},
        {"[1e999]", "f:1:2: this number is too large"},
        {"[\"a\\u0000\"]", "f:1:4: a string cannot hold \\u0000"},
        {"[,]", "f:1:2: expected a value, found `,`"},
        {"{} /* x", "f:1:4: this comment is never closed"},
        {"{} {}", "f:1:4: expected nothing more, found `{`"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(jsonc_parse("f", cases[i][0], strlen(cases[i][0]), &err));
        assert_string_equal(err.message, cases[i][1]);
    }
}

static void a_damaged_document_is_refused_or_reads_as_cjson_reads_it(void **state)
{
    (void)state;
    static const char alphabet[] = "{}[]\",:\\/*-.e01 \nu\xff";
    unsigned seed = 1, compared = 0;
    for (int round = 0; round < 20000; round++) {
        char text[] = "{\"a\": [1.5e3, -2, true, null], \"b\": {\"c\": \"x\\u00e9//\\\\\"}}";
        for (int i = 0; i < 2; i++)
            text[rand_r(&seed) % (sizeof text - 1)] = alphabet[rand_r(&seed) % strlen(alphabet)];
        jsonc *doc = jsonc_parse("f", text, sizeof text - 1, &err);
        cJSON *peer = json_parse(text);
        if (!doc)
            assert_true(text_starts_with(err.message, "f:"));
        if (doc && peer && ++compared)
            assert_true(cJSON_Compare(jsonc_root(doc), peer, true));
        cJSON_Delete(peer);
        jsonc_free(doc);
    }
    assert_true(compared > 100);
}

static void quantities_need_a_known_unit(void **state)
{
    (void)state;
    int64_t value;
    assert_true(quantity_parse_size("100 GB", &value, &err) && value == 100000000000);
    assert_true(quantity_parse_size("1.5gib", &value, &err) && value == 3LL << 29);
    assert_true(quantity_parse_duration("1h 30m", &value, &err) && value == 5400000);
    static const char *const bad[] = {"", "5", "-1 GB", "1,5 GB", "0x1B", "2 G", "99999999 TB"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(quantity_parse_size(bad[i], &value, &err));
        assert_false(quantity_parse_duration(bad[i], &value, &err));
    }
}

static void times_read_back_and_honour_their_offset(void **state)
{
    (void)state;
    int64_t ms;
    for (int64_t time = -1234567; time < 4000000000000; time += 9876543211)
        assert_true(iso_time_parse(iso_time_format(time).text, &ms, &err) && ms == time);
    assert_true(iso_time_parse("2026-12-01 04:30:00.25 +0130", &ms, &err));
    assert_string_equal(iso_time_format(ms).text, "2026-12-01T03:00:00.250Z");
    assert_false(iso_time_parse("2026-02-29", &ms, &err));
}

static void a_child_that_overstays_is_killed(void **state)
{
    (void)state;
    child_process child;
    const char *const missing[] = {"/no/such/program", NULL}, *const slow[] = {"sleep", "99", NULL};
    assert_false(child_start(&child, &(child_options){.argv = missing}, &err));
    assert_true(child_start(&child, &(child_options){.argv = slow}, &err));
    char *how = child_describe_status(child_stop(&child, 10));
    assert_non_null(strstr(how, "SIGKILL"));
    free(how);
    child_close(&child);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_syntax_error_gives_its_line_column_and_path),
        cmocka_unit_test(a_damaged_document_is_refused_or_reads_as_cjson_reads_it),
        cmocka_unit_test(quantities_need_a_known_unit),
        cmocka_unit_test(times_read_back_and_honour_their_offset),
        cmocka_unit_test(a_child_that_overstays_is_killed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
