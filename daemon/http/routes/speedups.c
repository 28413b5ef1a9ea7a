#include <stdlib.h>

#include "base/alloc.h"
#include "http/route.h"
#include "report/speedup.h"
#include "store/results/compare_rows.h"
#include "store/results/series_latest.h"
#include "store/results/speedups.h"
#include "suite/case.h"

enum { DEFAULT_RUNS = 90, MAX_RUNS = 1000, MAX_TREND_POINTS = 250000 };

static void keep_matching(cJSON *cases, const http_request *req)
{
    static const char *const fields[] = {"project", "operator", "impl",
                                         "device",  "timing",   "metric"};
    for (cJSON *item = cases->child, *next; item; item = next) {
        next = item->next;
        bool matches = case_matches(item, request_query(req, "q"));
        for (size_t i = 0; i < COUNT_OF(fields); i++) {
            const char *wanted = request_query(req, fields[i]), *has = json_string(item, fields[i]);
            if (!has && text_equal(fields[i], "metric"))
                has = "time";
            matches = matches && (!wanted || text_equal(wanted, has));
        }
        if (!matches)
            cJSON_Delete(cJSON_DetachItemViaPointer(cases, item));
    }
}

/* The overview reads the same rows, so both leave out a series that has stopped reporting. */
static result_list latest_results(store_tx *tx, const store_series_filter *filter)
{
    result_list results = {0};
    cJSON *latest = store_series_latest(tx, filter, NULL);
    while (latest && latest->child)
        result_list_add(&results, cJSON_DetachItemViaPointer(latest, latest->child));
    cJSON_Delete(latest);
    return results;
}

static cJSON *read_cases(store_tx *tx, const http_request *req)
{
    kb_error err;
    store_side side = {.commit = request_query(req, "commit"),
                       .project = request_query(req, "project")};
    if (!request_integer(req, "run", 1, INT64_MAX, &side.run, &err))
        store_fail(tx, err.kind, "%s", err.message);
    if (side.run && side.commit)
        store_fail(tx, ERROR_INVALID, "give run or commit, not both");
    const speedup_baseline chosen = {.impl = request_query(req, "baseline"),
                                     .device = request_query(req, "baseline_device")};
    if (chosen.impl && chosen.device)
        store_fail(tx, ERROR_INVALID, "give baseline or baseline_device, not both");
    const store_series_filter filter = {.project = side.project,
                                        .operator_name = request_query(req, "operator"),
                                        .device =
                                            chosen.device ? NULL : request_query(req, "device")};
    if (side.run || side.commit)
        side_runs_free(store_side_runs(tx, &side)); /* for its errors */
    result_list results = side.run || side.commit ? store_side_results(tx, &side, false)
                                                  : latest_results(tx, &filter);
    for (size_t i = 0; i < results.count; i++)
        store_result_expand(tx, &results.items[i]);
    cJSON *cases = speedup_cases(results.items, results.count, &chosen);
    result_list_free(&results);
    keep_matching(cases, req);
    return cases;
}

static bool list(const http_api *api, http_request *req, bool grouped, kb_error *err)
{
    store_page page;
    if (!request_page(req, &page, err))
        return false;
    store_tx *tx = store_read(api->svc->db);
    cJSON *cases = read_cases(tx, req), *items = grouped ? speedup_groups(cases) : cases;
    if (grouped)
        cJSON_Delete(cases);
    return respond_from_store(req, 200, tx, page_json_of_all(items, &page), err);
}

static bool list_groups(const http_api *api, http_request *req, kb_error *err)
{
    return list(api, req, true, err);
}

static bool list_cases(const http_api *api, http_request *req, kb_error *err)
{
    return list(api, req, false, err);
}

static cJSON *trend_json(const store_speedups *table)
{
    speedup_point *trend = alloc_zeroed(table->run_count + 1, sizeof *trend);
    speedup_trend(table->values, table->run_count, table->case_count, trend);
    cJSON *items = json_copy(table->runs), *item;
    const speedup_point *point = trend;
    cJSON_ArrayForEach (item, items) {
        json_set_number(item, "geomean", point->geomean);
        json_set_integer(item, "cases", (int64_t)point->cases);
        json_set_integer(item, "common_cases", (int64_t)point->common_cases);
        point++;
    }
    free(trend);
    return items;
}

static bool get_history(const http_api *api, http_request *req, kb_error *err)
{
    int64_t runs = DEFAULT_RUNS;
    if (!request_integer(req, "max_points", 1, MAX_RUNS, &runs, err))
        return false;
    store_tx *tx = store_read(api->svc->db);
    cJSON *cases = read_cases(tx, req), *groups = speedup_groups(cases);
    const int count = cJSON_GetArraySize(cases);
    if (cJSON_GetArraySize(groups) > 1)
        store_fail(tx, ERROR_INVALID,
                   "%d items of GET speedups match; give the operator, impl, device and timing of "
                   "one",
                   cJSON_GetArraySize(groups));
    if (count * runs > MAX_TREND_POINTS && request_query(req, "max_points"))
        store_fail(tx, ERROR_INVALID, "max_points: may be up to %d for these %d cases",
                   MAX_TREND_POINTS / count, count);
    else if (count * runs > MAX_TREND_POINTS)
        runs = MAX_TREND_POINTS / count + 1;
    store_speedups table = store_speedups_read(tx, cases, (size_t)runs);
    cJSON *body = page_json(trend_json(&table), NULL);
    store_speedups_free(&table);
    cJSON_Delete(groups);
    cJSON_Delete(cases);
    return respond_from_store(req, 200, tx, body, err);
}

#define GROUP_FIELDS "project operator impl baseline device timing metric "

const http_route speedups_routes[] = {
    {"GET", API_ROOT "speedups", list_groups, SCOPE_READ,
     "List each impl's geomean speed-up over its baseline",
     .query = GROUP_FIELDS "baseline_device q run commit " PAGE_FIELDS, .is_report = true},
    {"GET", API_ROOT "speedups/cases", list_cases, SCOPE_READ, "List speed-ups case by case",
     .query = GROUP_FIELDS "baseline_device q run commit " PAGE_FIELDS, .is_report = true},
    {"GET", API_ROOT "speedups/history", get_history, SCOPE_READ,
     "Follow one geomean speed-up over time", .query = GROUP_FIELDS "max_points",
     .is_report = true},
    {0},
};
