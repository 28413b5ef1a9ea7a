#include <string.h>

#include "base/clock.h"
#include "http/route.h"
#include "queue/availability.h"
#include "store/runs/holds.h"
#include "util/log.h"
#include "util/quantity.h"

enum { MAX_HOLD_DAYS = 366, MAX_REASON_BYTES = 1000 };

static bool list_devices(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    if (!request_page(req, &page, err))
        return false;
    const device_list *devices = api->svc->devices;
    cJSON *items = cJSON_CreateArray();
    store_tx *tx = store_read(api->svc->db);
    for (size_t i = 0; i < devices->count; i++)
        json_append(items, availability_describe_device(tx, &devices->items[i]));
    cJSON *body = page_json_of_all(items, &page);
    if (devices->no_gpu_reason[0])
        json_set_string(body, "no_gpu", devices->no_gpu_reason);
    return respond_from_store(req, 200, tx, body, err);
}

static const device_info *named_device(const http_api *api, http_request *req, kb_error *err)
{
    const device_info *dev = device_find(api->svc->devices, request_name(req));
    if (!dev)
        error_set(err, ERROR_NOT_FOUND,
                  "no device has the id \"%.100s\"; the dashboard's Devices page and GET devices "
                  "list them",
                  request_name(req));
    return dev;
}

static bool get_device(const http_api *api, http_request *req, kb_error *err)
{
    const device_info *dev = named_device(api, req, err);
    if (!dev)
        return false;
    store_tx *tx = store_read(api->svc->db);
    return respond_from_store(req, 200, tx, availability_describe_device(tx, dev), err);
}

static bool commit_hold(const http_api *api, http_request *req, store_tx *tx, kb_error *err)
{
    if (!store_end(tx, err))
        return false;
    events_publish(api->svc->events, (service_event){.kinds = EVENT_QUEUE_CHANGED});
    return get_device(api, req, err);
}

static bool read_duration(const jsonc *body, const cJSON *duration, int64_t *duration_ms,
                          kb_error *err)
{
    if (!quantity_parse_duration(duration->valuestring, duration_ms, err))
        return jsonc_locate(body, duration, err);
    return (*duration_ms > 0 && *duration_ms <= MAX_HOLD_DAYS * INT64_C(86400000)) ||
           jsonc_error(body, duration, err, "must be above zero and at most %d days",
                       MAX_HOLD_DAYS);
}

/* Leaves `duration_ms` as it is if the body gives none. */
static bool read_hold(const jsonc *body, int64_t *duration_ms, kb_error *err)
{
    static const jsonc_field fields[] = {
        {"for", JSONC_STRING, false},
        {"reason", JSONC_STRING, false},
        {0},
    };
    const cJSON *root = jsonc_root(body);
    if (!jsonc_check_object(body, root, fields, err))
        return false;
    const cJSON *duration = json_get(root, "for"), *reason = json_get(root, "reason");
    if (duration && !read_duration(body, duration, duration_ms, err))
        return false;
    return !reason || strlen(reason->valuestring) <= MAX_REASON_BYTES ||
           jsonc_error(body, reason, err, "the limit is %d bytes", MAX_REASON_BYTES);
}

static bool hold_device(const http_api *api, http_request *req, kb_error *err)
{
    const device_info *dev = named_device(api, req, err);
    jsonc *body = dev ? request_jsonc(req, err) : NULL;
    int64_t duration_ms = 0;
    bool ok = body && read_hold(body, &duration_ms, err);
    if (ok) {
        const cJSON *hold = jsonc_root(body);
        const char *held_by = request_token(req)->name, *reason = json_string(hold, "reason");
        store_tx *tx = store_write(api->svc->db);
        if (duration_ms) {
            log_info("%s: held by %s for %s", dev->id, held_by, json_string(hold, "for"));
            store_hold_put(tx, dev->id, clock_epoch_ms() + duration_ms, held_by, reason);
        } else if (!store_hold_set_reason(tx, dev->id, reason)) {
            store_fail(tx, ERROR_INVALID, "for: is required, since %s is not held", dev->id);
        }
        ok = commit_hold(api, req, tx, err);
    }
    jsonc_free(body);
    return ok;
}

static bool release_device(const http_api *api, http_request *req, kb_error *err)
{
    const device_info *dev = named_device(api, req, err);
    if (!dev)
        return false;
    log_info("%s: released by %s", dev->id, request_token(req)->name);
    store_tx *tx = store_write(api->svc->db);
    store_hold_lift(tx, dev->id);
    return commit_hold(api, req, tx, err);
}

const http_route devices_routes[] = {
    {"GET", API_ROOT "devices", list_devices, SCOPE_READ,
     "List the devices and what they are doing", .query = PAGE_FIELDS},
    {"GET", API_ROOT "devices/{name}", get_device, SCOPE_READ, .summary = "Show one device"},
    {"POST", API_ROOT "devices/{name}/hold", hold_device, SCOPE_WRITE,
     .summary = "Hold a device, to keep the service off it"},
    {"POST", API_ROOT "devices/{name}/release", release_device, SCOPE_WRITE,
     .summary = "End a device's hold"},
    {0},
};
