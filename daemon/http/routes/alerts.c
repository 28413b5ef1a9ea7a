#include "store/alerts/alerts.h"

#include <string.h>

#include "alert/explain.h"
#include "http/route.h"
#include "report/alert_explanation.h"

enum { MAX_WAIT_S = 300, MAX_NOTE_BYTES = 10000 };

static bool read_filter(const http_request *req, store_alert_filter *filter, kb_error *err)
{
    *filter = (store_alert_filter){.project = request_query(req, "project"),
                                   .operator_name = request_query(req, "operator"),
                                   .device = request_query(req, "device"),
                                   .commit = request_query(req, "commit")};
    return request_choice(req, "state", "open acknowledged expected invalid resolved",
                          &filter->state, err) &&
           request_choice(req, "kind", "regression improvement broken missing accuracy",
                          &filter->kind, err) &&
           request_integer(req, "series", 1, INT64_MAX, &filter->series, err);
}

static bool list_alerts(const http_api *api, http_request *req, kb_error *err)
{
    store_alert_filter filter;
    store_page page;
    double wait_s = 0;
    if (!read_filter(req, &filter, err) || !request_page(req, &page, err) ||
        !request_number(req, "wait", 0, MAX_WAIT_S, &wait_s, err))
        return false;
    store_tx *tx = store_read(api->svc->db);
    const int64_t pending = store_analysis_pending(tx);
    if (pending && request_wait(req, EVENT_ALERTS_CHANGED, wait_s))
        return store_end(tx, err);
    cJSON *alerts = store_alert_list(tx, &filter, &page), *alert;
    cJSON_ArrayForEach (alert, alerts)
        alert_explain(tx, alert);
    cJSON *body = page_json(alerts, &page);
    json_set_integer(body, "pending", pending);
    return respond_from_store(req, 200, tx, body, err);
}

static bool get_alert(const http_api *api, http_request *req, kb_error *err)
{
    store_tx *tx = store_read(api->svc->db);
    return respond_from_store(req, 200, tx, alert_explain(tx, store_alert_get(tx, request_id(req))),
                              err);
}

static bool check_triage(const jsonc *doc, kb_error *err)
{
    static const jsonc_field fields[] = {
        {"state", JSONC_STRING, false},
        {"note", JSONC_STRING | JSONC_NULL, false},
        {"if_state", JSONC_STRING, false},
        {"if_note", JSONC_STRING | JSONC_NULL, false},
        {0},
    };
    static const char *const states[] = {"open",    "acknowledged", "expected",
                                         "invalid", "resolved",     NULL};
    const cJSON *body = jsonc_root(doc), *state = json_get(body, "state"),
                *if_state = json_get(body, "if_state");
    const char *note = json_string(body, "note");
    if (!jsonc_check_object(doc, body, fields, err) ||
        (state && !jsonc_check_choice(doc, state, "state", states, err)) ||
        (if_state && !jsonc_check_choice(doc, if_state, "state", states, err)))
        return false;
    if (note && strlen(note) > MAX_NOTE_BYTES)
        return jsonc_error(doc, json_get(body, "note"), err, "may have up to %d bytes",
                           MAX_NOTE_BYTES);
    return state || json_get(body, "note") ||
           jsonc_error(doc, body, err, "give a state, a note or both");
}

/* Fails the transaction if the caller last saw another value of the alert's `field`. A field that
 * is absent, null or empty has no value. */
static void refuse_if_changed(store_tx *tx, const cJSON *alert, const char *field,
                              const cJSON *seen)
{
    const char *now = json_string(alert, field), *before = cJSON_GetStringValue(seen);
    if (alert && seen && !text_equal(now ? now : "", before ? before : ""))
        store_fail(tx, ERROR_CONFLICT, "the alert's %s has changed since you read it", field);
}

static bool patch_alert(const http_api *api, http_request *req, kb_error *err)
{
    jsonc *doc = request_jsonc(req, err);
    bool ok = doc && check_triage(doc, err);
    if (ok) {
        const cJSON *body = jsonc_root(doc);
        const char *note = cJSON_IsNull(json_get(body, "note")) ? "" : json_string(body, "note");
        store_tx *tx = store_write(api->svc->db);
        cJSON *alert = store_alert_get(tx, request_id(req));
        refuse_if_changed(tx, alert, "state", json_get(body, "if_state"));
        refuse_if_changed(tx, alert, "note", json_get(body, "if_note"));
        cJSON_Delete(alert);
        store_alert_triage(tx, request_id(req), json_string(body, "state"), note,
                           request_token(req)->name);
        ok = respond_from_store(req, 200, tx,
                                alert_explain(tx, store_alert_get(tx, request_id(req))), err);
    }
    if (ok)
        events_publish(api->svc->events, (service_event){.kinds = EVENT_ALERTS_CHANGED});
    jsonc_free(doc);
    return ok;
}

static bool list_series(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    if (!request_page(req, &page, err))
        return false;
    store_tx *tx = store_read(api->svc->db);
    cJSON *items = store_alert_series(tx, request_id(req), &page), *item;
    cJSON *alert = store_alert_get(tx, request_id(req));
    cJSON_ArrayForEach (item, items) {
        json_set(item, "differences",
                 explain_results(tx, json_integer(item, "last_good_result", 0),
                                 json_integer(item, "result", 0)));
        alert_explain_series(tx, alert, item);
    }
    cJSON_Delete(alert);
    return respond_from_store(req, 200, tx, page_json(items, &page), err);
}

static bool list_news(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    if (!request_page(req, &page, err))
        return false;
    store_tx *tx = store_read(api->svc->db);
    cJSON *news = store_alert_news(tx, &page);
    return respond_from_store(req, 200, tx, page_json(news, &page), err);
}

const http_route alerts_routes[] = {
    {"GET", API_ROOT "alerts", list_alerts, SCOPE_READ, "List alerts, newest first",
     .query = "project state kind commit series operator device wait " PAGE_FIELDS},
    {"GET", API_ROOT "alerts/news", list_news, SCOPE_READ,
     "List the alert events that cause notifications", .query = PAGE_FIELDS},
    {"GET", API_ROOT "alerts/{id}", get_alert, SCOPE_READ, "Show an alert", .query = ""},
    {"PATCH", API_ROOT "alerts/{id}", patch_alert, SCOPE_WRITE, "Set an alert's state or note",
     .query = ""},
    {"GET", API_ROOT "alerts/{id}/series", list_series, SCOPE_READ,
     "List an alert's series, worst first, with their differences", .query = PAGE_FIELDS},
    {0},
};
