#include "store/results/series.h"

#include "http/route.h"
#include "store/results/points.h"

enum { MIN_POINTS = 5, DEFAULT_POINTS = 1000, MAX_POINTS = 10000 };

static bool list_series(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    if (!request_page(req, &page, err))
        return false;
    const store_series_filter filter = {.project = request_query(req, "project"),
                                        .operator_name = request_query(req, "operator"),
                                        .impl = request_query(req, "impl"),
                                        .device = request_query(req, "device"),
                                        .search = request_query(req, "q")};
    store_tx *tx = store_read(api->svc->db);
    cJSON *series = store_series_list(tx, &filter, &page);
    return respond_from_store(req, 200, tx, page_json(series, &page), err);
}

static bool get_series(const http_api *api, http_request *req, kb_error *err)
{
    store_tx *tx = store_read(api->svc->db);
    cJSON *series = store_series_get(tx, request_id(req));
    if (series)
        json_set(series, "branches", store_points_branches(tx, request_id(req)));
    return respond_from_store(req, 200, tx, series, err);
}

static bool list_models(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    if (!request_page(req, &page, err))
        return false;
    store_tx *tx = store_read(api->svc->db);
    return respond_from_store(req, 200, tx, page_json_of_all(store_series_models(tx), &page), err);
}

static bool list_points(const http_api *api, http_request *req, kb_error *err)
{
    store_point_range range = {.series = request_id(req), .branch = request_query(req, "branch")};
    store_page page;
    int64_t max_points = DEFAULT_POINTS;
    if (!request_period(req, &range.period, err) || !request_page(req, &page, err) ||
        !request_integer(req, "max_points", MIN_POINTS, MAX_POINTS, &max_points, err))
        return false;
    const bool paged = request_query(req, "limit") || request_query(req, "cursor");
    if (paged && request_query(req, "max_points"))
        return error_set(err, ERROR_INVALID, "max_points: cannot go with limit or cursor");

    store_tx *tx = store_read(api->svc->db);
    cJSON_Delete(store_series_get(tx, range.series)); /* for its error where there is none */
    store_period_check(tx, &range.period);
    if (paged) {
        cJSON *points = store_points_page(tx, &range, &page);
        return respond_from_store(req, 200, tx, page_json(points, &page), err);
    }
    int64_t total = 0;
    cJSON *body = page_json(store_points_downsampled(tx, &range, (int)max_points, &total), NULL);
    json_set_integer(body, "total", total);
    json_set_bool(body, "thinned", total > max_points);
    return respond_from_store(req, 200, tx, body, err);
}

const http_route series_routes[] = {
    {"GET", API_ROOT "series", list_series, SCOPE_READ, "Find series, each with its summary",
     .query = "q project operator impl device " PAGE_FIELDS},
    {"GET", API_ROOT "series/{id}", get_series, SCOPE_READ, "Show a series", .query = ""},
    {"GET", API_ROOT "series/{id}/points", list_points, SCOPE_READ, "Read a series' history",
     .query = PERIOD_FIELDS "branch max_points " PAGE_FIELDS},
    {"GET", API_ROOT "models", list_models, SCOPE_READ, "List the device models that have series",
     .query = PAGE_FIELDS},
    {0},
};
