#include "http/route.h"
#include "schedule/pick.h"

static bool list_devices(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    if (!request_page(req, &page, err))
        return false;
    const device_list *devices = api->svc->devices;
    cJSON *items = cJSON_CreateArray();
    store_tx *tx = store_read(api->svc->db);
    for (size_t i = 0; i < devices->count; i++) {
        const device_info *dev = &devices->items[i];
        cJSON *item = json_append(items, device_to_json(dev));
        cJSON *activity = store_device_activity(tx, dev->id, pick_model_served(dev));
        if (activity)
            json_merge(item, activity);
        cJSON_Delete(activity);
    }
    cJSON *body = page_json_of_all(items, &page);
    if (devices->no_gpu_reason[0])
        json_set_string(body, "no_gpu", devices->no_gpu_reason);
    return respond_from_store(req, 200, tx, body, err);
}

const http_route devices_routes[] = {
    {"GET", API_ROOT "devices", list_devices, SCOPE_READ,
     "List the devices and what they are doing", .query = PAGE_FIELDS},
    {0},
};
