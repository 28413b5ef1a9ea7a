#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "suite/case.h"
#include "suite/suite.h"

static const suite_target gpu = {"cuda", "gpu0", "NVIDIA H200"}, host = {"host", "host", "CPU"};
static catalog *cat;
static kb_error err;

/* JSON is written here with single quotes. Takes `text`. */
static char *requoted(char *text)
{
    for (char *at = strchr(text, '\''); at; at = strchr(at, '\''))
        *at = '"';
    return text;
}

/* `keys` are those of a benchmark after its operator. */
static cJSON *expand(const char *keys, const suite_target *target)
{
    char *text = requoted(text_format("{'benchmarks': [{'operator': 'op', %s}]}", keys));
    jsonc *doc = jsonc_parse("f", text, strlen(text), &err);
    free(text);
    assert_non_null(doc);
    suite *s = suite_from_jsonc(doc, "f", cat, &err);
    cJSON *cases = s ? suite_expand(s, target, NULL, &err) : NULL;
    suite_free(s);
    return cases;
}

/* Compares one field of every case, or of its settings. */
static void assert_fields(const char *keys, const suite_target *target, const char *field,
                          const char *expected)
{
    cJSON *cases = expand(keys, target), *values = cJSON_CreateArray();
    assert_non_null(cases);
    for (const cJSON *item = cases->child; item; item = item->next) {
        const cJSON *holder = json_get(item, field) ? item : json_get(item, "settings");
        json_append(values, json_copy(json_get(holder, field)));
    }
    char *got = json_print(values), *wanted = requoted(text_dup(expected));
    assert_string_equal(got, wanted);
    free(got);
    free(wanted);
    cJSON_Delete(values);
    cJSON_Delete(cases);
}

static void shapes_are_crossed_with_params_and_resolved(void **state)
{
    (void)state;
    assert_fields("'params': {'n': [1, 16.0], 'lens': [3, 4]}, 'shapes': [{'mode': 'b'}, {}]",
                  &host, "params",
                  "[{'lens':[3,4],'mode':'b','n':1},{'lens':[3,4],'mode':'b','n':16},"
                  "{'lens':[3,4],'mode':'a','n':1},{'lens':[3,4],'mode':'a','n':16}]");
}

static void a_series_survives_a_rename_and_an_added_param(void **state)
{
    (void)state;
    assert_fields("'impls': ['tuned'], 'params': {'mode': ['a', 'b']}", &gpu, "identity",
                  "[{'operator':'op','impl':'fast','params':{'n':1}},"
                  "{'operator':'op','impl':'fast','params':{'mode':'b','n':1}}]");
}

static void a_device_gets_the_impls_and_benchmarks_meant_for_it(void **state)
{
    (void)state;
    assert_fields("", &gpu, "impl", "['simple','tuned']");
    assert_fields("", &host, "impl", "['simple']");
    assert_fields("'devices': ['nvidia h200']", &gpu, "impl", "['simple','tuned']");
    assert_fields("'devices': ['cuda']", &host, "impl", "[]");
    assert_fields("'impls': ['tuned'], 'baseline': 'simple'", &gpu, "impl", "['tuned','simple']");
}

static void later_rules_win(void **state)
{
    (void)state;
    assert_fields("'params': {'n': [1, 2, 3]}, 'tolerance': {'rtol': 1}, 'rules': ["
                  "{'when': {'n': {'>=': 2}}, 'tolerance': {'out': {'atol': 2}}},"
                  "{'when': {'n': 3, 'device': 'host'}, 'tolerance': {'norm': 3}},"
                  "{'when': {'device': 'cuda'}, 'tolerance': {'norm': 4}}]",
                  &host, "tolerance",
                  "[{'*':{'rtol':1}},{'*':{'rtol':1},'out':{'atol':2}},{'*':{'norm':3}}]");
}

static void nothing_is_silently_ignored(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"'params': {'n': [2, 2.0]}", "occurs twice"},
        {"'cache': 'warm'}, {'operator': 'op'", "occurs twice on the host"},
        {"'params': {'n': [1, 0]}", "params.n[1]: must be at least 1, got 0"},
        {"'params': {'n': []}", "empty list"},
        {"'params': {'n': 1}, 'shapes': [{'n': 2}]", "is set in \"params\" too"},
        {"'impls': ['fast']", "is now called \"tuned\""},
        {"'tolerance': {'otu': {'rtol': 1}}", "did you mean \"out\"?"},
        {"'rules': [{'when': {'n': {'>': 1}}, 'graph': false}]", "matches no case"},
        {"'rules': [{'when': {'mode': {'>': 1}}, 'graph': false}]", "is not a number"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(expand(cases[i][0], &host));
        if (!strstr(err.message, cases[i][1]))
            fail_msg("%s gave: %s", cases[i][0], err.message);
    }
}

static void a_huge_cross_product_is_refused(void **state)
{
    (void)state;
    text_buffer numbers = {0}, lists = {0};
    for (int i = 1; i <= 30000; i++) {
        text_appendf(&numbers, "%d,", i);
        text_appendf(&lists, "[%d],", i);
    }
    char *keys = text_format("'params': {'n': [%s], 'lens': [%s]}", numbers.data, lists.data);
    assert_null(expand(keys, &gpu));
    assert_non_null(strstr(err.message, "1800000000 cases; the limit is 100000"));
    free(keys);
    free(numbers.data);
    free(lists.data);
}

int main(void)
{
    char *operators = requoted(
        text_dup("[{'name': 'op', 'tensors': ['out'], 'params': ["
                 "{'name': 'n', 'type': 'int', 'default': 1, 'min': 1},"
                 "{'name': 'lens', 'type': 'int_list', 'optional': true},"
                 "{'name': 'mode', 'type': 'choice', 'choices': ['a', 'b'], 'default': 'a',"
                 "'earlier': 'a'}], 'impls': [{'name': 'simple', 'kinds': ['host', 'cuda']},"
                 "{'name': 'tuned', 'kinds': ['cuda'], 'renamed_from': 'fast'}]}]"));
    cat = catalog_new(json_parse(operators), NULL);
    free(operators);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_are_crossed_with_params_and_resolved),
        cmocka_unit_test(a_series_survives_a_rename_and_an_added_param),
        cmocka_unit_test(a_device_gets_the_impls_and_benchmarks_meant_for_it),
        cmocka_unit_test(later_rules_win),
        cmocka_unit_test(nothing_is_silently_ignored),
        cmocka_unit_test(a_huge_cross_product_is_refused),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    catalog_free(cat);
    return failures;
}
