/* Makes the list of devices from the configuration. */
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "device/survey.h"

static device_info device_named(const char *id, const char *kind)
{
    device_info dev = {.kind = text_equal(kind, "cuda") ? "cuda" : "host"};
    text_copy(dev.id, sizeof dev.id, id);
    return dev;
}

static device_info *append(device_list *list, device_info dev)
{
    list->items = alloc_resize(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count] = dev;
    return &list->items[list->count++];
}

/* Whether the entry's own id can stand for any of its devices, which needs them to be alike. */
static bool is_group(const device_info *items, size_t count, const device_info *entry)
{
    for (size_t i = 1; i < count; i++) {
        if (!text_equal(items[i].model, items->model) || items[i].problem[0])
            return false;
    }
    return !text_equal(items->id, entry->id);
}

static void add_entry(device_list *list, const device_survey *survey, const config_device *wanted)
{
    device_info entry = device_named(wanted->id, wanted->kind), *group = NULL;
    entry.memory_limit_bytes = wanted->memory_limit_bytes;
    entry.launcher = wanted->launcher;
    entry.allowed_hours = wanted->allowed_hours;
    entry.resident_processes = wanted->resident_processes;
    size_t count = 0;
    device_info *found = transport_for(wanted)->discover(survey, wanted, &entry, &count);
    if (is_group(found, count, &entry)) {
        group = &list->groups[list->group_count++];
        *group = *found;
        text_copy(group->id, sizeof group->id, entry.id);
        group->remote = remote_new(wanted, group->uuid);
    }
    for (size_t i = 0; i < count; i++) {
        found[i].remote = remote_new(wanted, found[i].uuid);
        found[i].group = group;
        append(list, found[i]);
    }
    free(found);
}

static void explain_no_gpu(device_list *list, const device_survey *survey)
{
    const char *cause = survey->gpu_count ? "the configuration lists none" : survey->absence;
    for (size_t i = 0; i < list->count; i++) {
        if (!device_is_gpu(&list->items[i]))
            continue;
        if (!list->items[i].problem[0])
            return;
        cause = list->items[i].problem;
    }
    snprintf(list->no_gpu_reason, sizeof list->no_gpu_reason, "No GPU is usable: %s.", cause);
}

device_list *device_discover(const config *cfg, bool cuda_built)
{
    device_list *list = alloc_zeroed(1, sizeof *list);
    if (cfg->only_keeps_results) {
        text_copy(list->no_gpu_reason, sizeof list->no_gpu_reason,
                  "The configuration lists no devices, so the service only keeps results.");
        list->items = alloc_zeroed(1, sizeof *list->items);
        return list;
    }
    list->groups = alloc_zeroed(cfg->device_count + 1, sizeof *list->groups);
    const device_survey survey = survey_take(cfg, list, cuda_built);
    for (size_t i = 0; i < cfg->device_count; i++)
        add_entry(list, &survey, &cfg->devices[i]);
    if (cfg->device_count == 0) {
        for (const nvml_identity *gpu = survey.gpus; gpu < survey.gpus + survey.gpu_count; gpu++)
            survey_describe_gpu(append(list, device_named(gpu->uuid, "cuda")), gpu);
        survey_describe_host(append(list, device_named("host", "host")));
    }
    explain_no_gpu(list, &survey);
    free(survey.gpus);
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
