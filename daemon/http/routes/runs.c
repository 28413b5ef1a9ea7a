#include "store/runs/runs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "http/route.h"
#include "queue/availability.h"
#include "queue/cancel.h"
#include "queue/request.h"
#include "queue/submit.h"
#include "store/runs/patches.h"
#include "store/runs/run_json.h"
#include "store/runs/run_log.h"

enum { MAX_WAIT_S = 300, MAX_KEY_BYTES = 255 };

/* For a run that has not ended: its time left, and what its jobs wait for. */
static void add_outlook(const http_api *api, store_tx *tx, cJSON *run)
{
    if (!run || json_get(run, "finished_time"))
        return;
    const int64_t id = json_integer(run, "id", 0), remaining_s = eta_remaining_s(api->eta, tx, id);
    if (remaining_s >= 0)
        json_set_integer(run, "remaining_s", remaining_s);
    if (store_run_is_paused(tx, id))
        json_set_bool(run, "paused", true);
    availability_describe_waits(tx, api->svc->devices, json_get(run, "jobs"));
}

static bool respond_with_run(const http_api *api, http_request *req, unsigned status, int64_t id,
                             kb_error *err)
{
    store_tx *tx = store_read(api->svc->db);
    cJSON *run = store_run_get(tx, id);
    add_outlook(api, tx, run);
    return respond_from_store(req, status, tx, run, err);
}

static bool submit(const http_api *api, http_request *req, run_submission submission, kb_error *err)
{
    const char *key = submission.idempotency_key = request_header(req, "Idempotency-Key");
    if (key && (!*key || strlen(key) > MAX_KEY_BYTES))
        return error_set(err, ERROR_INVALID, "Idempotency-Key: must have 1 to %d bytes",
                         MAX_KEY_BYTES);
    submission.requested_by = request_token(req)->name;
    const int64_t id = run_submit(api->svc, &submission, err);
    if (!id)
        return false;
    char *location =
        text_format("runs/%" PRId64, id); /* relative, to work under a proxy's prefix */
    respond_header(req, "Location", location);
    free(location);
    return respond_with_run(api, req, 202, id, err);
}

static bool post_run(const http_api *api, http_request *req, kb_error *err)
{
    jsonc *body = request_jsonc(req, err);
    const bool ok =
        body && run_request_check(body, jsonc_root(body), err) &&
        submit(api, req,
               (run_submission){.request = run_request_read(jsonc_root(body)), .source = "api"},
               err);
    jsonc_free(body);
    return ok;
}

static bool read_patch_request(const http_request *req, cJSON *request, kb_error *err)
{
    for (const char *const *key = STRV("project", "suite", "base", "filter"); *key; key++) {
        if (request_query(req, *key))
            json_set_string(request, *key, request_query(req, *key));
    }
    char *devices = text_dup(request_query(req, "device"));
    for (char *rest = devices; rest;)
        json_append_string(json_array_at(request, "device"), strsep(&rest, ","));
    free(devices);
    const char *ignore_paths = NULL;
    if (!request_choice(req, "ignore_paths", "true false", &ignore_paths, err))
        return false;
    if (text_equal(ignore_paths, "true"))
        json_set_bool(request, "ignore_paths", true);
    if (!json_get(request, "base"))
        return error_set(err, ERROR_INVALID, "base: name the commit that the patch applies to");
    return run_request_check(NULL, request, err);
}

static bool post_patch(const http_api *api, http_request *req, kb_error *err)
{
    const text_buffer *body = request_body(req);
    if (body->length == 0 || strlen(body->data) != body->length)
        return error_set(err, ERROR_INVALID, "the body must be the output of git diff --binary");
    cJSON *request = cJSON_CreateObject();
    const bool ok = read_patch_request(req, request, err) &&
                    submit(api, req,
                           (run_submission){.request = run_request_read(request),
                                            .source = PATCH_SOURCE,
                                            .patch = body->data},
                           err);
    cJSON_Delete(request);
    return ok;
}

static bool list_runs(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    store_run_filter filter = {.project = request_query(req, "project"),
                               .suite = request_query(req, "suite"),
                               .branch = request_query(req, "branch"),
                               .commit = request_query(req, "commit")};
    if (!request_page(req, &page, err) ||
        !request_choice(req, "state", "queued running done failed cancelled", &filter.state, err) ||
        !request_choice(req, "purpose", "history gate confirm bisect", &filter.purpose, err))
        return false;
    store_tx *tx = store_read(api->svc->db);
    cJSON *runs = store_run_list(tx, &filter, &page), *run;
    cJSON_ArrayForEach (run, runs)
        add_outlook(api, tx, run);
    return respond_from_store(req, 200, tx, page_json(runs, &page), err);
}

static bool get_run(const http_api *api, http_request *req, kb_error *err)
{
    double wait_s = 0;
    if (!request_number(req, "wait", 0, MAX_WAIT_S, &wait_s, err))
        return false;
    store_tx *tx = store_read(api->svc->db);
    if (!store_run_has_ended(tx, request_id(req)) && request_wait(req, EVENT_RUN_CHANGED, wait_s))
        return store_end(tx, err);
    return store_end(tx, err) && respond_with_run(api, req, 200, request_id(req), err);
}

static bool check_no_fields(const http_request *req, kb_error *err)
{
    static const jsonc_field none[] = {{0}};
    if (request_body(req)->length == 0)
        return true;
    jsonc *body = request_jsonc(req, err);
    const bool ok = body && jsonc_check_object(body, jsonc_root(body), none, err);
    jsonc_free(body);
    return ok;
}

static bool check_may_cancel(const http_api *api, const http_request *req, kb_error *err)
{
    const store_token *token = request_token(req);
    if (token->may_write)
        return true;
    store_tx *tx = store_read(api->svc->db);
    if (!store_patch_is_from(tx, request_id(req), token->name))
        store_fail(tx, ERROR_FORBIDDEN, "the token \"%s\" may cancel only its own patches",
                   token->name);
    return store_end(tx, err);
}

static bool cancel_run(const http_api *api, http_request *req, kb_error *err)
{
    return check_no_fields(req, err) && check_may_cancel(api, req, err) &&
           run_cancel(api->svc, request_id(req), request_token(req)->name, err) &&
           respond_with_run(api, req, 200, request_id(req), err);
}

static bool get_log(const http_api *api, http_request *req, kb_error *err)
{
    int64_t offset_bytes = 0;
    if (!request_integer(req, "offset", 0, INT64_MAX, &offset_bytes, err))
        return false;
    store_tx *tx = store_read(api->svc->db);
    char *log = store_log_read(tx, request_id(req), offset_bytes);
    if (store_end(tx, err))
        return respond_text(req, 200, "text/plain; charset=utf-8", log);
    free(log);
    return false;
}

const http_route runs_routes[] = {
    {"POST", API_ROOT "runs", post_run, SCOPE_WRITE, "Queue a suite to be measured", .query = ""},
    {"POST", API_ROOT "patches", post_patch, SCOPE_PATCH, "Gate a diff against its base",
     .query = "project suite base device filter ignore_paths", .max_body_bytes = MAX_PATCH_BYTES},
    {"GET", API_ROOT "runs", list_runs, SCOPE_READ, "List runs, newest first",
     .query = "project suite state purpose branch commit " PAGE_FIELDS},
    {"GET", API_ROOT "runs/{id}", get_run, SCOPE_READ, "Show a run, or wait for it to end",
     .query = "wait"},
    {"POST", API_ROOT "runs/{id}/cancel", cancel_run, SCOPE_WRITE_OR_PATCH,
     "Stop a run and skip its remaining cases", .query = ""},
    {"GET", API_ROOT "runs/{id}/log", get_log, SCOPE_READ, "Read a run's log", .query = "offset"},
    {0},
};
