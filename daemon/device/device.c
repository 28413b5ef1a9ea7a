#include "device/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/machine.h"
#include "base/nvml.h"
#include "base/text.h"
#include "device/remote_device.h"

/* The GPUs that this process may use, or why there are none. */
typedef struct {
    nvml_identity *gpus;
    size_t count;
    char absence[200];
} inventory;

/* Whether CUDA_VISIBLE_DEVICES, which a cluster or a colleague may have set, lets us use a GPU.
 * An index counts as nvidia-smi does. */
static bool is_visible(size_t index, const char *uuid)
{
    const char *entry = getenv("CUDA_VISIBLE_DEVICES");
    if (!entry)
        return true;
    for (entry += strspn(entry, ", "); *entry; entry += strspn(entry, ", ")) {
        const size_t length = strcspn(entry, ", ");
        char *end = NULL;
        const long number = strtol(entry, &end, 10);
        if (end == entry + length ? number == (long)index : strncmp(entry, uuid, length) == 0)
            return true;
        entry += length;
    }
    return false;
}

static inventory take_inventory(bool cuda_built)
{
    kb_error err;
    const bool loaded = nvml_load(&err);
    const size_t present = nvml_gpu_count();
    inventory found = {.gpus = alloc_zeroed(present + 1, sizeof(nvml_identity))};
    size_t hidden = 0;
    for (size_t i = 0; cuda_built && i < present; i++) {
        if (!nvml_identify(nvml_gpu_at(i), &found.gpus[found.count]))
            continue;
        if (is_visible(i, found.gpus[found.count].uuid))
            found.count++;
        else
            hidden++;
    }
    const char *absence = "";
    if (!loaded)
        absence = err.message;
    else if (present == 0)
        absence = "the NVIDIA driver shows no GPU";
    else if (!cuda_built)
        absence = "kbenchd was built without the CUDA Toolkit; put nvcc on PATH and build it again";
    else if (found.count == 0)
        absence = hidden ? "CUDA_VISIBLE_DEVICES hides every GPU"
                         : "this process may not use any of the driver's GPUs";
    text_copy(found.absence, sizeof found.absence, absence);
    return found;
}

static void describe_gpu(device_info *dev, const nvml_identity *gpu)
{
    text_copy(dev->uuid, sizeof dev->uuid, gpu->uuid);
    text_copy(dev->model, sizeof dev->model, gpu->model);
    int64_t free_bytes;
    nvml_memory(nvml_gpu_by_uuid(gpu->uuid), &dev->total_bytes, &free_bytes);
}

static device_info *add_device(device_list *list, const char *id, const char *kind)
{
    device_info *dev = &list->items[list->count++];
    *dev = (device_info){0};
    text_copy(dev->id, sizeof dev->id, id);
    dev->kind = text_equal(kind, "cuda") ? "cuda" : "host";
    if (!device_is_gpu(dev)) {
        machine_cpu_model(dev->model, sizeof dev->model);
        dev->total_bytes = machine_total_bytes();
    }
    return dev;
}

static bool is_taken(const device_list *list, const config *cfg, const char *uuid)
{
    for (size_t i = 0; i < cfg->device_count; i++) {
        if (text_equal(cfg->devices[i].uuid, uuid))
            return true;
    }
    for (size_t i = 0; i < list->count; i++) {
        if (text_equal(list->items[i].uuid, uuid))
            return true;
    }
    return false;
}

/* One without a UUID gets the first GPU that no other device has. */
static void bind_gpu(device_list *list, device_info *dev, const config *cfg,
                     const config_device *wanted, const inventory *found)
{
    const bool launched = wanted->launcher[0] != NULL;
    /* Behind a launcher the GPU may be another machine's, or whichever the launcher hands out. */
    for (size_t i = 0; i < found->count && (wanted->uuid || !launched); i++) {
        const char *uuid = found->gpus[i].uuid;
        if (wanted->uuid ? text_equal(wanted->uuid, uuid) : !is_taken(list, cfg, uuid)) {
            describe_gpu(dev, &found->gpus[i]);
            return;
        }
    }
    text_copy(dev->uuid, sizeof dev->uuid, wanted->uuid ? wanted->uuid : "");
    text_copy(dev->model, sizeof dev->model, "unknown GPU");
    if (launched && wanted->model)
        return;
    if (launched)
        text_copy(dev->problem, sizeof dev->problem,
                  "a GPU behind a launcher needs a \"model\", or the \"uuid\" of a GPU here");
    else if (found->count == 0)
        text_copy(dev->problem, sizeof dev->problem, found->absence);
    else if (wanted->uuid)
        snprintf(dev->problem, sizeof dev->problem, "no GPU here has the UUID %s", wanted->uuid);
    else
        text_copy(dev->problem, sizeof dev->problem, "every GPU here belongs to another device");
}

static void explain_no_gpu(device_list *list, const inventory *found)
{
    const char *cause = found->count ? "the configuration lists none" : found->absence;
    for (size_t i = 0; i < list->count; i++) {
        if (!device_is_gpu(&list->items[i]))
            continue;
        if (!list->items[i].problem[0])
            return;
        cause = list->items[i].problem;
    }
    snprintf(list->no_gpu_reason, sizeof list->no_gpu_reason, "No GPU is usable: %s.", cause);
}

/* The list's last device becomes all that its entry stands for, with room left for `more`. */
static void expand_last(device_list *list, const config_device *wanted, bool cuda_built,
                        size_t more)
{
    device_info entry = list->items[--list->count];
    entry.total_bytes = 0;
    text_copy(entry.uuid, sizeof entry.uuid, wanted->uuid ? wanted->uuid : "");
    text_copy(entry.model, sizeof entry.model, wanted->model ? wanted->model : "unknown");
    /* Suites are expanded here, with the impls that our own runner lists. */
    if (device_is_gpu(&entry) && !cuda_built)
        text_copy(entry.problem, sizeof entry.problem,
                  "this kbenchd was built without the CUDA Toolkit, so it does not know the GPU "
                  "impls; install the same build on both machines");
    size_t count = 0;
    device_info *found =
        remote_device_expand(wanted, &entry, &list->groups[list->group_count++], &count);
    list->items = alloc_resize(list->items, list->count + count + more, sizeof *list->items);
    memcpy(list->items + list->count, found, count * sizeof *found);
    list->count += count;
    free(found);
}

device_list *device_discover(const config *cfg, bool cuda_built)
{
    const inventory found = take_inventory(cuda_built);
    device_list *list = alloc_zeroed(1, sizeof *list);
    list->items = alloc_zeroed(cfg->device_count + found.count + 1, sizeof *list->items);
    list->groups = alloc_zeroed(cfg->device_count + 1, sizeof *list->groups);
    for (size_t i = 0; i < cfg->device_count; i++) {
        const config_device *wanted = &cfg->devices[i];
        device_info *dev = add_device(list, wanted->id, wanted->kind);
        dev->memory_limit_bytes = wanted->memory_limit_bytes;
        dev->launcher = wanted->launcher;
        dev->allowed_hours = wanted->allowed_hours;
        dev->resident_processes = wanted->resident_processes;
        if (wanted->remote_device.slurm || wanted->remote_device.remote) {
            expand_last(list, wanted, cuda_built, cfg->device_count);
            continue;
        }
        if (device_is_gpu(dev))
            bind_gpu(list, dev, cfg, wanted, &found);
        if (wanted->model)
            text_copy(dev->model, sizeof dev->model, wanted->model);
    }
    if (cfg->device_count == 0) {
        for (size_t i = 0; i < found.count; i++)
            describe_gpu(add_device(list, found.gpus[i].uuid, "cuda"), &found.gpus[i]);
        add_device(list, "host", "host");
    }
    explain_no_gpu(list, &found);
    free(found.gpus);
    return list;
}

void device_list_free(device_list *list)
{
    if (!list)
        return;
    for (size_t i = 0; i < list->count; i++)
        remote_free(list->items[i].remote);
    for (size_t i = 0; i < list->group_count; i++)
        remote_free(list->groups[i].remote);
    free(list->groups);
    free(list->items);
    free(list);
}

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
        if (list->groups[i].remote && text_equal(list->groups[i].id, id))
            return &list->groups[i];
    }
    return NULL;
}

int64_t device_free_bytes(const device_info *dev)
{
    if (dev->remote)
        return -1;
    int64_t total_bytes, free_bytes = -1;
    if (!device_is_gpu(dev))
        free_bytes = machine_free_bytes();
    else if (dev->uuid[0])
        nvml_memory(nvml_gpu_by_uuid(dev->uuid), &total_bytes, &free_bytes);
    const bool limited = dev->memory_limit_bytes > 0 && dev->memory_limit_bytes < free_bytes;
    return limited ? dev->memory_limit_bytes : free_bytes;
}

bool device_is_in_use(const device_info *dev, int own_runners)
{
    if (dev->remote)
        return remote_was_in_use(dev->remote);
    return dev->uuid[0] &&
           nvml_process_count(nvml_gpu_by_uuid(dev->uuid)) > own_runners + dev->resident_processes;
}

bool device_ask_in_use(const device_info *dev, int own_runners, const child_watch *watch)
{
    return dev->remote ? remote_ask_in_use(dev->remote, own_runners, watch)
                       : device_is_in_use(dev, own_runners);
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
    if (dev->remote)
        json_set_string(json, "reached_by", remote_is_pool(dev->remote) ? "slurm" : "remote");
    if (dev->problem[0])
        json_set_string(json, "problem", dev->problem);
    return json;
}
