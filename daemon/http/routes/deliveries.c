#include "store/notify/deliveries.h"

#include "http/route.h"

static bool list_deliveries(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    const char *state = NULL;
    if (!request_page(req, &page, err) ||
        !request_choice(req, "state", "pending delivered failed dismissed", &state, err))
        return false;
    store_tx *tx = store_read(api->svc->db);
    cJSON *items = store_delivery_list(tx, state, request_query(req, "destination"), &page);
    cJSON *body = page_json(items, &page);
    json_set(body, "destinations", notifier_describe_destinations(api->notifications, tx));
    return respond_from_store(req, 200, tx, body, err);
}

static bool retry_delivery(const http_api *api, http_request *req, kb_error *err)
{
    store_tx *tx = store_write(api->svc->db);
    cJSON *delivery = store_delivery_get(tx, request_id(req));
    const char *destination = json_string(delivery, "destination");
    if (destination && !notifier_has_destination(api->notifications, destination))
        store_fail(tx, ERROR_CONFLICT, "the configuration no longer has \"%s\"", destination);
    store_delivery_retry(tx, request_id(req));
    const bool ok = respond_from_store(req, 200, tx, store_delivery_get(tx, request_id(req)), err);
    if (ok)
        notifier_retry(api->notifications, destination);
    cJSON_Delete(delivery);
    return ok;
}

static bool dismiss_delivery(const http_api *api, http_request *req, kb_error *err)
{
    store_tx *tx = store_write(api->svc->db);
    store_delivery_dismiss(tx, request_id(req));
    const bool ok = respond_from_store(req, 200, tx, store_delivery_get(tx, request_id(req)), err);
    notifier_wake(api->notifications);
    return ok;
}

static bool take_github_webhook(const http_api *api, http_request *req, kb_error *err)
{
    return notifier_take_github_hint(api->notifications, request_name(req),
                                     request_header(req, "X-Hub-Signature-256"), request_body(req),
                                     err) &&
           respond_json(req, 202, cJSON_CreateObject());
}

const http_route deliveries_routes[] = {
    {"GET", API_ROOT "deliveries", list_deliveries, SCOPE_READ,
     "List what was sent to GitHub, Slack and webhooks, or is waiting",
     .query = "state destination " PAGE_FIELDS},
    {"POST", API_ROOT "deliveries/{id}/retry", retry_delivery, SCOPE_WRITE,
     .summary = "Try a delivery again now"},
    {"POST", API_ROOT "deliveries/{id}/dismiss", dismiss_delivery, SCOPE_WRITE,
     .summary = "Dismiss a delivery"},
    {"POST", API_ROOT "github/{name}", take_github_webhook, SCOPE_PUBLIC,
     .summary = "Receive a project's signed webhook from GitHub"},
    {0},
};
