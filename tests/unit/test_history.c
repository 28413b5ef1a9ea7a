#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "alert/analysis.h"
#include "compare/stored.h"
#include "stats/significance.h"
#include "store/alerts/alerts.h"
#include "store/results/results.h"
#include "store/runs/runs.h"
#include "suite/catalog.h"
#include "support/folder.h"

static char folder[64];

static int open_store(void **state)
{
    snprintf(folder, sizeof folder, "/tmp/kbenchd-history-XXXXXX");
    *state = store_open(mkdtemp(folder), &(kb_error){0});
    return !*state;
}

static int close_store(void **state)
{
    store_close(*state);
    return remove_folder(folder);
}

static const char OLD_NAMES[] = "{\"operator\":\"mm\",\"impl\":\"fast\",\"params\":{\"n\":1}}";
static const char NEW_NAMES[] =
    "{\"operator\":\"gemm\",\"impl\":\"tuned\",\"params\":{\"n\":1,\"mode\":\"a\"}}";
static const char RENAMED[] =
    "[{\"name\":\"gemm\",\"renamed_from\":\"mm\",\"params\":[{\"name\":\"n\"},"
    "{\"name\":\"mode\",\"earlier\":\"a\"}],"
    "\"impls\":[{\"name\":\"tuned\",\"renamed_from\":\"fast\"}]}]";

static void add_night(store_tx *tx, const catalog *cat, const char *names, int night, double ns)
{
    cJSON *result = json_parse(names);
    json_set_string(result, "status", "measured");
    json_set_number(result, "median_ns", ns + night * 7 % 5);
    cJSON *identity = catalog_identity(cat, json_string(result, "operator"),
                                       json_string(result, "impl"), json_get(result, "params"));
    const store_new_run run = {
        .project = "p", .source = "test", .time_ms = night, .finished = true};
    store_result_add(
        tx, &(store_result_origin){.run = store_run_add(tx, &run), .identity = identity}, result);
    cJSON_Delete(identity);
    cJSON_Delete(result);
}

static cJSON *alerts_after_analysis(store *db)
{
    wakeup never;
    wakeup_init(&never);
    assert_true(analysis_catch_up(db, &never, &(bool){false}, &(kb_error){0}));
    wakeup_destroy(&never);
    store_tx *tx = store_read(db);
    cJSON *alerts = store_alert_list(tx, &(store_alert_filter){0}, &(store_page){.limit = 10});
    assert_true(store_end(tx, &(kb_error){0}));
    return alerts;
}

static void a_slowdown_that_comes_with_a_rename_and_a_new_param_is_seen(void **state)
{
    catalog *cat = catalog_new(json_parse(RENAMED), NULL);
    store_tx *tx = store_write(*state);
    for (int night = 1; night <= 20; night++)
        add_night(tx, NULL, OLD_NAMES, night, 1000);
    for (int night = 21; night <= 30; night++)
        add_night(tx, cat, NEW_NAMES, night, 1200);
    stored_comparison stored =
        compare_stored(tx, &(store_side){.run = 20}, &(store_side){.run = 21}, 0);
    assert_true(store_end(tx, &(kb_error){0}));
    assert_int_equal(stored.compared->count, 1);
    assert_int_equal(stored.compared->cases[0].change, CHANGE_REGRESSED);

    cJSON *alerts = alerts_after_analysis(*state);
    assert_int_equal(cJSON_GetArraySize(alerts), 1);
    assert_int_equal(json_integer(alerts->child, "run", 0), 21);
    cJSON_Delete(alerts);
    stored_comparison_free(&stored);
    catalog_free(cat);
}

static void an_alert_stays_as_its_change_leaves_the_points_that_are_analysed(void **state)
{
    for (int night = 1; night <= 2200;) {
        store_tx *tx = store_write(*state);
        for (const int end = night < 2000 ? 2000 : night + 19; night <= end; night++)
            add_night(tx, NULL, OLD_NAMES, night, night < 100 ? 1000 : 1200);
        assert_true(store_end(tx, &(kb_error){0}));
        cJSON *alerts = alerts_after_analysis(*state);
        assert_int_equal(cJSON_GetArraySize(alerts), 1);
        assert_int_equal(json_integer(alerts->child, "id", 0), 1);
        assert_string_equal(json_string(alerts->child, "state"), "open");
        cJSON_Delete(alerts);
    }
}

static void thresholds_agree_with_the_tables_of_the_normal_and_of_student(void **state)
{
    (void)state;
    assert_float_equal(significance_z(1), 2.576, 0.001);
    assert_float_equal(significance_z(10), 3.291, 0.001);
    assert_float_equal(significance_widen(2.576, 8), 3.499, 0.03);
    assert_float_equal(significance_widen(3.291, 31), 3.646, 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_slowdown_that_comes_with_a_rename_and_a_new_param_is_seen,
                                        open_store, close_store),
        cmocka_unit_test_setup_teardown(
            an_alert_stays_as_its_change_leaves_the_points_that_are_analysed, open_store,
            close_store),
        cmocka_unit_test(thresholds_agree_with_the_tables_of_the_normal_and_of_student),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
