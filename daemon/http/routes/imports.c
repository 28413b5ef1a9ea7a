#include "store/imports/imports.h"

#include "http/route.h"
#include "store/results/results.h"

enum { MAX_WAIT_S = 24 * 3600 };
#define MAX_IMPORT_BYTES ((size_t)32 << 30)

static import_queue_task *task_of(const http_api *api, http_request *req,
                                  import_queue_task_kind kind, kb_error *err)
{
    import_queue_task *task = request_kept(req);
    if (!task && (task = import_queue_task_new(api->imports, kind, err)))
        request_keep(req, task, import_queue_task_release);
    return task;
}

static bool receive_file(const http_api *api, http_request *req, const char *bytes, size_t size,
                         kb_error *err)
{
    import_queue_task *task = task_of(api, req, TASK_IMPORT, err);
    return task && spool_append(&task->file, bytes, size, err);
}

/* The task may outlive its request, so it keeps a copy. Empty text becomes NULL. */
static const char *keep(import_queue_task *task, const char *text)
{
    if (!text || !*text)
        return NULL;
    strv_add(&task->strings, text);
    return task->strings.items[task->strings.count - 1];
}

static void submit(const http_api *api, const http_request *req, import_queue_task *task)
{
    task->defaults = (import_defaults){
        .project = keep(task, request_query(req, "project")),
        .operator= keep(task, request_query(req, "operator")),
        .commit = keep(task, request_query(req, "commit")),
        .branch = keep(task, request_query(req, "branch")),
        .device = keep(task, request_query(req, "device")),
        .time = keep(task, request_query(req, "time")),
        .unit = keep(task, request_query(req, "unit")),
        .better = keep(task, request_query(req, "better")),
        .name = keep(task, request_query(req, "name")),
        .params = keep(task, request_query(req, "params")),
        .columns = keep(task, request_query(req, "columns")),
        .format = keep(task, request_query(req, "format")),
    };
    task->requested_by = keep(task, request_token(req)->name);
    task->id = request_id(req);
    import_queue_submit(api->imports, task);
}

/* Called again after each event, until the task has ended. */
static bool see_through(const http_api *api, http_request *req, import_queue_task_kind kind,
                        kb_error *err)
{
    import_queue_task *task = task_of(api, req, kind, err);
    if (!task)
        return false;
    if (!task->submitted)
        submit(api, req, task);
    if (!import_queue_has_ended(task))
        return request_wait(req, EVENT_RUN_CHANGED, MAX_WAIT_S) ||
               error_set(err, ERROR_UNAVAILABLE, "this has not ended yet; send it again later");
    if (task->error.kind) {
        *err = task->error;
        return false;
    }
    if (kind != TASK_IMPORT) {
        cJSON *body = cJSON_CreateObject();
        json_set_integer(body, "deleted", task->id);
        return respond_json(req, 200, body);
    }
    store_tx *tx = store_read(api->svc->db);
    return respond_from_store(req, task->is_repeat ? 200 : 201, tx, store_import_get(tx, task->id),
                              err);
}

static bool post_import(const http_api *api, http_request *req, kb_error *err)
{
    return see_through(api, req, TASK_IMPORT, err);
}

static bool delete_import(const http_api *api, http_request *req, kb_error *err)
{
    return see_through(api, req, TASK_DELETE_IMPORT, err);
}

static bool delete_run(const http_api *api, http_request *req, kb_error *err)
{
    return see_through(api, req, TASK_DELETE_RUN, err);
}

static bool get_import(const http_api *api, http_request *req, kb_error *err)
{
    store_tx *tx = store_read(api->svc->db);
    return respond_from_store(req, 200, tx, store_import_get(tx, request_id(req)), err);
}

static bool list_imports(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    if (!request_page(req, &page, err))
        return false;
    store_tx *tx = store_read(api->svc->db);
    cJSON *imports = store_import_list(tx, &page);
    return respond_from_store(req, 200, tx, page_json(imports, &page), err);
}

static bool list_for_export(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    store_result_filter filter;
    if (!request_result_filter(req, &filter, err) || !request_page(req, &page, err))
        return false;
    store_tx *tx = store_read(api->svc->db);
    cJSON *results = store_result_list(tx, &filter, &page);
    store_export_complete(tx, results);
    return respond_from_store(req, 200, tx, page_json(results, &page), err);
}

const http_route imports_routes[] = {
    {"POST", API_ROOT "imports", post_import, SCOPE_WRITE, "Import a file of results",
     .query = "project operator commit branch device time unit better name params columns format",
     .max_body_bytes = MAX_IMPORT_BYTES, .receive = receive_file},
    {"GET", API_ROOT "imports", list_imports, SCOPE_READ, "List imports, newest first",
     .query = PAGE_FIELDS},
    {"GET", API_ROOT "imports/{id}", get_import, SCOPE_READ, "Show an import", .query = ""},
    {"DELETE", API_ROOT "imports/{id}", delete_import, SCOPE_WRITE,
     "Delete an import with its runs and results", .query = ""},
    {"DELETE", API_ROOT "runs/{id}", delete_run, SCOPE_WRITE,
     "Delete a run that has ended, with its results", .query = ""},
    {"GET", API_ROOT "export", list_for_export, SCOPE_READ,
     "Export results, with what an import needs to recreate their runs",
     .query = "run series project operator impl device commit branch status verdict "
              "purpose metric suite from to " PAGE_FIELDS},
    {0},
};
