#include <stdlib.h>

#include "http/route.h"
#include "store/runs/metrics.h"
#include "util/commit_link.h"

static bool list_projects(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    if (!request_page(req, &page, err))
        return false;
    const config_projects *projects = &api->svc->cfg->projects;
    cJSON *items = cJSON_CreateArray();
    store_tx *tx = store_read(api->svc->db);
    for (size_t i = 0; i < projects->count; i++) {
        cJSON *item = json_append(items, cJSON_CreateObject());
        json_set_string(item, "name", projects->items[i].name);
        char *prefix = link_commit_prefix(projects->items[i].repository);
        if (prefix)
            json_set_string(item, "commit_url_prefix", prefix);
        free(prefix);
        json_set(item, "suites", store_measured_suites(tx, projects->items[i].name));
    }
    return respond_from_store(req, 200, tx, page_json_of_all(items, &page), err);
}

const http_route projects_routes[] = {
    {"GET", API_ROOT "projects", list_projects, SCOPE_READ, "List the projects that can be run",
     .query = PAGE_FIELDS},
    {0},
};
