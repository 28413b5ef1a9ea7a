/* Whether the service is up, and who is asking. */
#include "base/version.h"
#include "http/route.h"
#include "model/result.h"
#include "store/store.h"

static bool get_health(const http_api *api, http_request *req, kb_error *err)
{
    if (!store_check_health(api->svc->db, err))
        return false;
    cJSON *body = cJSON_CreateObject();
    json_set_string(body, "status", "ok");
    return respond_json(req, 200, body);
}

static bool get_session(const http_api *api, http_request *req, kb_error *err)
{
    (void)err;
    cJSON *body = cJSON_CreateObject();
    json_set_string(body, "version", KBENCHD_VERSION);
    json_set_string(body, "reads", request_has_private_reads(req) ? "private" : "public");
    for (result_verdict verdict = VERDICT_NONE; verdict < VERDICT_OTHER; verdict++) {
        if (verdict_name(verdict) && !verdict_has_failed(verdict))
            json_append_string(json_array_at(body, "good_verdicts"), verdict_name(verdict));
    }
    if (api->banner)
        json_set_string(body, "banner", api->banner);
    const store_token *token = request_token(req);
    if (token) {
        cJSON *shown = json_object_at(body, "token");
        json_set_string(shown, "name", token->name);
        json_set_string(shown, "scope",
                        token->may_write   ? "write"
                        : token->may_patch ? "patch"
                                           : "read");
    }
    return respond_json(req, 200, body);
}

const http_route session_routes[] = {
    {"GET", "/healthz", get_health, SCOPE_PUBLIC, "Check that the service is up", .query = ""},
    {"GET", API_ROOT "session", get_session, SCOPE_PUBLIC, "Show the caller's token", .query = ""},
    {0},
};
