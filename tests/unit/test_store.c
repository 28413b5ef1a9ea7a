#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "store/results/points.h"
#include "store/results/results.h"
#include "store/results/series.h"
#include "store/runs/runs.h"
#include "support/folder.h"

static char folder[64];
static store *db;

static int open_store(void **state)
{
    snprintf(folder, sizeof folder, "/tmp/kbenchd-store-XXXXXX");
    db = store_open(mkdtemp(folder), &(kb_error){0});
    *state = db ? store_write(db) : NULL;
    return !db;
}

static int close_store(void **state)
{
    const bool ok = store_end(*state, &(kb_error){0});
    store_close(db);
    return remove_folder(folder) || !ok;
}

static void add(store_tx *tx, store_new_run run, double median_ns, const char *verdict)
{

    run.project = run.source = "test";
    cJSON *identity = json_parse("{\"operator\":\"op\"}");
    cJSON *result = json_parse("{\"operator\":\"op\",\"status\":\"measured\","
                               "\"kernels\":[{\"name\":\"k\"}]}");
    json_set_number(result, "median_ns", median_ns);
    json_set_number(json_get(result, "kernels")->child, "median_ns", median_ns / 2);
    json_set_string(result, "verdict", verdict);
    const store_result_origin origin = {.run = store_run_add(tx, &run), .identity = identity};
    store_result_add(tx, &origin, result);
    cJSON_Delete(result);
    cJSON_Delete(identity);
}

static void history_follows_commit_time_and_has_only_visible_history_runs(void **state)
{
    store_tx *tx = *state;
    add(tx, (store_new_run){.commit_time_ms = 3000}, 30, "pass");
    add(tx, (store_new_run){.commit_time_ms = 1000}, 10, "pass");
    add(tx, (store_new_run){.time_ms = 2000}, 20, "pass");
    add(tx, (store_new_run){.purpose = PURPOSE_GATE}, 40, "pass");
    add(tx, (store_new_run){.hidden = true}, 50, "pass");
    cJSON *series = store_series_get(tx, 1);
    char *recent = json_print(json_get(json_get(series, "summary"), "recent"));
    assert_string_equal(recent, "[10,20,30]");
    cJSON *results = store_result_list(tx, &(store_result_filter){0}, &(store_page){.limit = 9});
    assert_int_equal(cJSON_GetArraySize(results), 4);
    assert_int_equal(json_integer(json_get(results->child->next, "kernels")->child, "median_ns", 0),
                     5);
    cJSON_Delete(results);
    free(recent);
    cJSON_Delete(series);
}

static void downsampling_keeps_the_ends_the_extremes_and_a_failure(void **state)
{
    store_tx *tx = *state;
    unsigned seed = 3;
    for (int i = 1; i <= 500; i++) {
        const double usual = 100 + rand_r(&seed) % 10;
        add(tx, (store_new_run){.time_ms = i},
            i == 77   ? 900
            : i == 78 ? 1
                      : usual,
            i == 79 ? "mismatch" : "pass");
    }
    const store_point_range all = {.series = 1, .period = STORE_ALL_TIME};
    for (int max_points = 5; max_points < 500; max_points += 1 + rand_r(&seed) % 40) {
        int64_t total = 0;
        int landmarks = 0;
        cJSON *points = store_points_downsampled(tx, &all, max_points, &total), *point;
        cJSON_ArrayForEach (point, points) {
            const int64_t id = json_integer(point, "result", 0);
            landmarks += id == 1 || id == 500 || (id >= 77 && id <= 79);
        }
        assert_int_equal(total, 500);
        assert_int_equal(landmarks, 5);
        assert_true(cJSON_GetArraySize(points) <= max_points);
        cJSON_Delete(points);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            history_follows_commit_time_and_has_only_visible_history_runs, open_store, close_store),
        cmocka_unit_test_setup_teardown(downsampling_keeps_the_ends_the_extremes_and_a_failure,
                                        open_store, close_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
