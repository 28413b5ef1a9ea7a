#include "device/remote_device.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"

static void number(device_info *dev, const device_info *entry, size_t index)
{
    snprintf(dev->id, sizeof dev->id, "%.80s:%u", entry->id, (unsigned)index);
}

static device_info *copies_of(const device_info *entry, size_t count)
{
    device_info *items = alloc_zeroed(count, sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = *entry;
    return items;
}

/* An SSH host with a problem stays listed, as one device. */
static device_info *ask_ssh_host(const config_device *wanted, const device_info *entry,
                                 size_t *count)
{
    kb_error err;
    remote *far = remote_new(wanted, entry->uuid);
    const bool reached = remote_acquire(far, NULL, &(child_watch){.interrupt_fd = -1}, &err);
    const cJSON *found = json_get(remote_report(far), "devices"), *item;
    device_info *items = copies_of(entry, (size_t)cJSON_GetArraySize(found) + 1);
    const char *first_model = NULL;
    *count = 0;
    cJSON_ArrayForEach (item, found) {
        const char *uuid = json_string(item, "uuid"), *model = json_string(item, "model");
        if (!model || !text_equal(json_string(item, "kind"), entry->kind) ||
            (wanted->uuid && !text_equal(uuid, wanted->uuid)))
            continue;
        device_info *dev = &items[*count];
        if (uuid && !wanted->uuid)
            number(dev, entry, *count);
        text_copy(dev->uuid, sizeof dev->uuid, uuid ? uuid : "");
        text_copy(dev->model, sizeof dev->model, wanted->model ? wanted->model : model);
        first_model = first_model ? first_model : model;
        if (wanted->model && !text_equal(model, first_model))
            snprintf(dev->problem, sizeof dev->problem,
                     "it is a \"%.80s\", and \"model\" would file it with a \"%.80s\"; give each "
                     "GPU an entry with its \"uuid\"",
                     model, first_model);
        dev->total_bytes = json_integer(item, "total_bytes", 0);
        ++*count;
    }
    if (*count == 0) {
        const char *no_gpu = json_string(remote_report(far), "no_gpu");
        if (reached)
            error_set(&err, ERROR_UNAVAILABLE, "%s says: %s",
                      json_string(remote_report(far), "node"), no_gpu ? no_gpu : "nothing");
        text_copy(items->problem, sizeof items->problem, err.message);
        *count = 1;
    }
    remote_free(far);
    return items;
}

static bool is_group(const device_info *items, size_t count, const device_info *entry)
{
    for (size_t i = 1; i < count; i++) {
        if (!text_equal(items[i].model, items->model) || items[i].problem[0])
            return false;
    }
    return !text_equal(items->id, entry->id);
}

device_info *remote_device_expand(const config_device *wanted, const device_info *entry,
                                  device_info *group, size_t *count)
{
    const bool is_described = wanted->model && (wanted->uuid || !device_is_gpu(entry));
    device_info *items;
    *count =
        wanted->remote_device.slurm && !entry->problem[0] ? (size_t)wanted->remote_device.jobs : 1;
    if (wanted->remote_device.slurm || is_described || entry->problem[0]) {
        items = copies_of(entry, *count);
        for (size_t i = 0; *count > 1 && i < *count; i++)
            number(&items[i], entry, i);
    } else {
        items = ask_ssh_host(wanted, entry, count);
    }
    const bool grouped = is_group(items, *count, entry);
    if (grouped) {
        *group = *items;
        text_copy(group->id, sizeof group->id, entry->id);
        group->remote = remote_new(wanted, group->uuid);
    }
    for (size_t i = 0; i < *count; i++) {
        items[i].remote = remote_new(wanted, items[i].uuid);
        items[i].group = grouped ? group : NULL;
    }
    return items;
}
