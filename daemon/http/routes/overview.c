/* What the dashboard's first two pages show, each in one request. */
#include "report/overview.h"

#include "http/route.h"
#include "report/overview_row.h"
#include "store/results/series_latest.h"
#include "suite/case.h"

/* One page of `items`, with their `total` and the members of `rest`. Takes both. */
static cJSON *paged_with(cJSON *items, store_page *page, cJSON *rest)
{
    const int total = cJSON_GetArraySize(items);
    cJSON *body = page_json_of_all(items, page);
    json_set_integer(body, "total", total);
    json_merge(body, rest);
    cJSON_Delete(rest);
    return body;
}

static bool get_overview(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    if (!request_page(req, &page, err))
        return false;
    cJSON *overview = overview_read(api->svc->db, request_query(req, "project"), &page, err);
    if (!overview)
        return false;
    cJSON *paging = page_json(cJSON_CreateArray(), &page);
    json_set(overview, "next", json_copy(json_get(paging, "next")));
    cJSON_Delete(paging);
    return respond_json(req, 200, overview);
}

static void keep_matching(cJSON *series_latest, const char *impl, const char *filter)
{
    for (cJSON *item = series_latest->child, *next; item; item = next) {
        next = item->next;
        if (!case_matches(item, filter) || (impl && !text_equal(impl, json_string(item, "impl"))))
            cJSON_Delete(cJSON_DetachItemViaPointer(series_latest, item));
    }
}

static void choose_baseline(cJSON *series_latest, const char *baseline)
{
    for (cJSON *item = series_latest->child; baseline && item; item = item->next)
        json_set_string(item, "baseline", baseline);
}

static bool list_cases(const http_api *api, http_request *req, kb_error *err)
{
    const store_series_filter filter = {.project = request_query(req, "project"),
                                        .operator_name = request_query(req, "operator"),
                                        .device = request_query(req, "device")};
    store_page page;
    if (!request_page(req, &page, err))
        return false;
    if (!filter.operator_name)
        return error_set(err, ERROR_INVALID, "operator: is required");
    store_tx *tx = store_read(api->svc->db);
    cJSON *series_latest = store_series_latest(tx, &filter, request_query(req, "metric"));
    cJSON *rest = cJSON_CreateObject(), *item;
    choose_baseline(series_latest, request_query(req, "baseline"));
    json_set(rest, "speedups", overview_add_speedups(series_latest));
    json_set(rest, "groups", store_operator_groups(tx, filter.operator_name));
    keep_matching(series_latest, request_query(req, "impl"), request_query(req, "q"));
    cJSON *body = paged_with(series_latest, &page, rest), *items = json_get(body, "items");
    cJSON_ArrayForEach (item, items)
        overview_round(json_get(item, "recent"));
    return respond_from_store(req, 200, tx, body, err);
}

const http_route overview_routes[] = {
    {"GET", API_ROOT "overview", get_overview, SCOPE_READ,
     "Summarise each operator on each device, and compare the latest runs",
     .query = "project " PAGE_FIELDS, .is_report = true},
    {"GET", API_ROOT "overview/cases", list_cases, SCOPE_READ,
     "List an operator's cases with their latest results",
     .query = "operator project device metric impl baseline q " PAGE_FIELDS, .is_report = true},
    {0},
};
