/* Chooses the devices that get a run's jobs. */
#include "device/device.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "util/names.h"

typedef struct {
    const device_list *list;
    device_choice *choices; /* with room for every device twice */
    size_t count;
} selection;

static bool same_model(const device_info *a, const device_info *b)
{
    return text_equal(a->kind, b->kind) && text_equal(a->model, b->model);
}

static void choose(selection *chosen, const device_info *dev, bool any_of_model)
{
    for (size_t i = 0; i < chosen->count; i++) {
        device_choice *earlier = &chosen->choices[i];
        const bool by_model = any_of_model || earlier->any_of_model;
        if (by_model ? !same_model(earlier->device, dev) : earlier->device != dev)
            continue;
        /* A device chosen by its id also satisfies a request for its model. */
        if (!any_of_model)
            *earlier = (device_choice){dev, false};
        return;
    }
    chosen->choices[chosen->count++] = (device_choice){dev, any_of_model};
}

static bool refuse_unusable(const device_info *dev, kb_error *err)
{
    return error_set(err, ERROR_INVALID, "the device \"%s\" cannot be used: %s", dev->id,
                     dev->problem);
}

static bool refuse_unknown(const device_list *list, const char *name, kb_error *err)
{
    name_search search = {.wanted = name};
    for (size_t i = 0; i < list->count; i++) {
        name_search_offer(&search, list->items[i].id);
        if (i == 0 || !same_model(&list->items[i - 1], &list->items[i]))
            name_search_offer(&search, list->items[i].model);
    }
    name_search_offer(&search, "all");
    kb_error unknown;
    name_search_fail(&search, "device", ERROR_INVALID, &unknown);
    return error_set(err, ERROR_INVALID, "%s%s%s", unknown.message,
                     list->no_gpu_reason[0] ? "\n" : "", list->no_gpu_reason);
}

/* If GPUs are configured and none works, this fails, so the host never stands in for them. */
static bool choose_each_gpu_model(selection *chosen, kb_error *err)
{
    const device_list *list = chosen->list;
    const device_info *broken = NULL;
    for (const device_info *dev = list->items; dev < list->items + list->count; dev++) {
        if (dev->problem[0])
            broken = dev;
        else if (device_is_gpu(dev))
            choose(chosen, dev, true);
    }
    return chosen->count > 0 || !broken || refuse_unusable(broken, err);
}

static bool choose_cuda(selection *chosen, kb_error *err)
{
    if (!choose_each_gpu_model(chosen, err))
        return false;
    for (size_t i = 0; i < chosen->count; i++) {
        if (device_is_gpu(chosen->choices[i].device))
            return true;
    }
    return error_set(err, ERROR_INVALID, "the device \"cuda\" needs a GPU. %s",
                     chosen->list->no_gpu_reason[0] ? chosen->list->no_gpu_reason
                                                    : "No configured GPU is usable.");
}

static bool choose_named(selection *chosen, const char *name, kb_error *err)
{
    const device_list *list = chosen->list;
    const bool all = text_equal(name, "all");
    const device_info *of_model = NULL, *group = device_find_group(list, name);
    if (group) {
        choose(chosen, group, false);
        return true;
    }
    for (const device_info *dev = list->items; dev < list->items + list->count; dev++) {
        if (all || text_equal(dev->id, name) || (dev->uuid[0] && text_equal(dev->uuid, name))) {
            if (dev->problem[0])
                return refuse_unusable(dev, err);
            /* A pool's allocations are interchangeable, so `all` takes only one. */
            choose(chosen,
                   all && dev->group && device_transport_of(dev)->allocates ? dev->group : dev,
                   false);
            if (!all)
                return true;
        } else if (strcasecmp(dev->model, name) == 0 && (!of_model || of_model->problem[0])) {
            of_model = dev;
        }
    }
    if (all)
        return true;
    if (!of_model)
        return text_equal(name, "cuda") ? choose_cuda(chosen, err)
                                        : refuse_unknown(list, name, err);
    if (of_model->problem[0])
        return refuse_unusable(of_model, err);
    choose(chosen, of_model, true);
    return true;
}

static bool choose_default(selection *chosen, kb_error *err)
{
    if (!choose_each_gpu_model(chosen, err))
        return false;
    if (chosen->count == 0)
        choose(chosen, &chosen->list->items[0], true);
    return true;
}

static bool choose_wanted(selection *chosen, const cJSON *wanted, kb_error *err)
{
    if (!wanted || cJSON_IsNull(wanted))
        return choose_default(chosen, err);
    if (!jsonc_check_type(NULL, wanted, JSONC_STRING | JSONC_STRINGS, err))
        return false;
    if (cJSON_IsString(wanted))
        return choose_named(chosen, wanted->valuestring, err);
    for (const cJSON *name = wanted->child; name; name = name->next) {
        if (!choose_named(chosen, name->valuestring, err))
            return false;
    }
    return chosen->count > 0 || error_set(err, ERROR_INVALID, "the list of devices is empty");
}

device_choice *device_select(const device_list *list, const cJSON *wanted, size_t *count,
                             kb_error *err)
{
    if (list->count == 0) {
        error_set(err, ERROR_INVALID, "nothing can be measured here. %s", list->no_gpu_reason);
        return NULL;
    }
    selection chosen = {list, alloc_zeroed(2 * list->count + 1, sizeof(device_choice)), 0};
    if (!choose_wanted(&chosen, wanted, err)) {
        free(chosen.choices);
        return NULL;
    }
    *count = chosen.count;
    return chosen.choices;
}

bool device_may_take(const device_info *dev, const device_choice *choice)
{
    return choice->any_of_model ? !dev->problem[0] && text_equal(dev->model, choice->device->model)
                                : dev == choice->device || dev->group == choice->device;
}
