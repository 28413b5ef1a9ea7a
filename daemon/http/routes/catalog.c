/* What can be measured: suites and operators. */
#include "http/route.h"
#include "suite/folder.h"

static bool list_suites(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    if (!request_page(req, &page, err))
        return false;
    cJSON *items = suite_folder_list(api->svc->suites_folder, api->svc->operators, err), *item;
    if (!items)
        return false;
    cJSON_ArrayForEach (item, items) {
        json_set_string(item, "project", BUILTIN_PROJECT);
        json_set(item, "schedules", scheduler_describe(api->schedules, json_string(item, "name")));
    }
    return respond_json(req, 200, page_json_of_all(items, &page));
}

static bool list_operators(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    if (!request_page(req, &page, err))
        return false;
    cJSON *items = json_copy(catalog_operators(api->svc->operators));
    return respond_json(req, 200, page_json_of_all(items, &page));
}

const http_route catalog_routes[] = {
    {"GET", API_ROOT "suites", list_suites, SCOPE_READ, "List the suites, broken ones too",
     .query = PAGE_FIELDS},
    {"GET", API_ROOT "operators", list_operators, SCOPE_READ,
     "List the operators with their params and impls", .query = PAGE_FIELDS},
    {0},
};
