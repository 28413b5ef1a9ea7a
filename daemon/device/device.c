#include "device/device.h"

bool device_is_gpu(const device_info *dev)
{
    return text_equal(dev->kind, "cuda");
}

const device_info *device_find(const device_list *list, const char *id)
{
    for (size_t i = 0; i < list->count; i++) {
        if (text_equal(list->items[i].id, id))
            return &list->items[i];
    }
    return NULL;
}

const device_info *device_find_group(const device_list *list, const char *id)
{
    for (size_t i = 0; i < list->group_count; i++) {
        if (text_equal(list->groups[i].id, id))
            return &list->groups[i];
    }
    return NULL;
}

const device_transport *device_transport_of(const device_info *dev)
{
    return remote_transport(dev->remote);
}

bool device_check_patches(const device_info *dev, kb_error *err)
{
    return !remote_can_be_lost(dev->remote) ||
           error_set(err, ERROR_FORBIDDEN,
                     "patches must run confined on the service's own machine, but "
                     "the device \"%s\" is on another; name a device by its id",
                     dev->id);
}

int64_t device_free_bytes(const device_info *dev)
{
    const device_transport *transport = device_transport_of(dev);
    const int64_t free_bytes = transport->free_bytes ? transport->free_bytes(dev) : -1;
    const bool limited = dev->memory_limit_bytes > 0 && dev->memory_limit_bytes < free_bytes;
    return limited ? dev->memory_limit_bytes : free_bytes;
}

bool device_ask_in_use(const device_info *dev, int own_runners, const child_watch *watch)
{
    const device_transport *transport = device_transport_of(dev);
    return transport->is_in_use && transport->is_in_use(dev, own_runners, watch);
}

bool device_is_in_use(const device_info *dev, int own_runners)
{
    return device_ask_in_use(dev, own_runners, NULL);
}

cJSON *device_to_json(const device_info *dev)
{
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "id", dev->id);
    json_set_string(json, "kind", dev->kind);
    json_set_string(json, "model", dev->model);
    if (dev->uuid[0])
        json_set_string(json, "uuid", dev->uuid);
    if (dev->total_bytes > 0)
        json_set_integer(json, "total_bytes", dev->total_bytes);
    const int64_t free_bytes = device_free_bytes(dev);
    if (free_bytes >= 0)
        json_set_integer(json, "free_bytes", free_bytes);
    if (dev->memory_limit_bytes > 0)
        json_set_integer(json, "memory_limit_bytes", dev->memory_limit_bytes);
    if (device_transport_of(dev)->name)
        json_set_string(json, "reached_by", device_transport_of(dev)->name);
    if (dev->problem[0])
        json_set_string(json, "problem", dev->problem);
    return json;
}
