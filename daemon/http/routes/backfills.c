#include "http/route.h"
#include "queue/backfill.h"
#include "queue/request.h"

/* A first fetch clones the whole repository. */
enum { MAX_FETCH_WAIT_S = 300 };

static bool read_range(const jsonc *body, backfill_request *wanted, kb_error *err)
{
    static const jsonc_field fields[] = {{"project", JSONC_STRING, false},
                                         {"suite", JSONC_STRING, true},
                                         {"device", JSONC_STRING | JSONC_STRINGS, false},
                                         {"filter", JSONC_STRING, false},
                                         {"last", JSONC_INTEGER, false},
                                         {"tags", JSONC_STRING, false},
                                         {0}};
    const cJSON *root = jsonc_root(body), *last = json_get(root, "last");
    if (!jsonc_check_object(body, root, fields, err))
        return false;
    wanted->tags = json_string(root, "tags");
    if (!last == !wanted->tags)
        return error_set(err, ERROR_INVALID, "give either last or tags");
    if (last && (last->valuedouble < 1 || last->valuedouble > BACKFILL_MAX_COMMITS))
        return jsonc_error(body, last, err, "must be from 1 to %d", BACKFILL_MAX_COMMITS);
    wanted->last = last ? last->valueint : 0;
    return true;
}

/* Fills in `request`, which each of the runs will have. */
static bool read_work(const service *svc, const jsonc *body, cJSON *request, kb_error *err)
{
    const config_projects *projects = &svc->cfg->projects;
    const char *name = json_string(jsonc_root(body), "project");
    if (!name && !(name = config_only_git_project(projects)))
        return error_set(err, ERROR_INVALID, "project: name one that has a repository");
    const config_project *project = config_project_find(projects, name, err);
    if (!project)
        return false;
    if (!project->repository)
        return error_set(err, ERROR_INVALID, "project: \"%s\" has no repository", name);
    json_set_string(request, "project", name);
    json_copy_fields(request, jsonc_root(body), STRV("suite", "device", "filter"));
    return run_request_check(NULL, request, err);
}

static bool submit_once_fetched(const http_api *api, http_request *req,
                                const backfill_request *wanted, kb_error *err)
{
    if (request_await_fetch(api, req, wanted->request.project, MAX_FETCH_WAIT_S, err))
        return true;
    cJSON *commits = err->kind ? NULL : backfill_submit(api->svc, wanted, err);
    if (!commits)
        return false;
    cJSON *reply = cJSON_CreateObject();
    json_set(reply, "commits", commits);
    return respond_json(req, 202, reply);
}

static bool post_backfill(const http_api *api, http_request *req, kb_error *err)
{
    jsonc *body = request_jsonc(req, err);
    cJSON *request = cJSON_CreateObject();
    backfill_request wanted = {.requested_by = request_token(req)->name};
    bool ok = body && read_range(body, &wanted, err) && read_work(api->svc, body, request, err);
    wanted.request = run_request_read(request);
    ok = ok && submit_once_fetched(api, req, &wanted, err);
    cJSON_Delete(request);
    jsonc_free(body);
    return ok;
}

const http_route backfills_routes[] = {
    {"POST", API_ROOT "backfills", post_backfill, SCOPE_WRITE,
     "Queue a suite at earlier commits or tags, for idle time", .query = ""},
    {0},
};
