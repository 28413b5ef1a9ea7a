#include "device/visible_gpus.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "util/child_run.h"
#include "util/paths.h"
#include "util/strv.h"

enum { CUDA_TIMEOUT_S = 120, UUID_PREFIX_LENGTH = sizeof "GPU-" - 1 };

#define SEPARATORS ", \n"

typedef struct {
    nvml_identity own;
    nvml_identity whole; /* a slice's GPU; else the same as `own` */
    bool is_chosen;
} candidate;

typedef struct {
    candidate *items;
    size_t count, capacity;
    bool has_mig;
} candidates;

static void add_candidate(candidates *all, nvml_gpu *gpu, const nvml_identity *whole)
{
    candidate added = {.whole = *whole};
    if (!nvml_identify(gpu, &added.own))
        return;
    all->items = alloc_grow(all->items, all->count, &all->capacity, sizeof *all->items);
    all->items[all->count++] = added;
}

/* Like CUDA, this leaves out the GPUs that a cgroup or a container denies us. */
static candidates list_candidates(void)
{
    candidates all = {0};
    for (size_t i = 0, count = nvml_gpu_count(); i < count; i++) {
        nvml_gpu *gpu = nvml_gpu_at(i);
        nvml_identity whole;
        if (!nvml_identify(gpu, &whole))
            continue;
        if (!nvml_is_in_mig_mode(gpu)) {
            add_candidate(&all, gpu, &whole);
            continue;
        }
        all.has_mig = true;
        for (size_t place = 0; place < nvml_max_slices(gpu); place++)
            add_candidate(&all, nvml_slice_at(gpu, place), &whole);
    }
    return all;
}

/* CUDA counts the fastest GPUs first unless it is told otherwise, and equal ones by PCI address,
 * as NVML counts all. Only CUDA knows how it ranks different models, or which slices it counts. */
static bool cuda_counts_as_nvml(const candidates *all)
{
    bool alike = true;
    for (size_t i = 1; i < all->count; i++)
        alike &= text_equal(all->items[i].own.model, all->items[0].own.model);
    return !all->has_mig && (alike || text_equal(getenv("CUDA_DEVICE_ORDER"), "PCI_BUS_ID"));
}

static bool has_index(const char *list)
{
    for (list += strspn(list, SEPARATORS); *list; list += strspn(list, SEPARATORS)) {
        if (*list >= '0' && *list <= '9')
            return true;
        list += strcspn(list, SEPARATORS);
    }
    return false;
}

/* The same GPUs as a list of UUIDs, which the caller frees; or NULL. */
static char *ask_cuda(const candidates *all, kb_error *err)
{
    char *program = paths_lib("kbench-visible-gpus");
    text_buffer output = {0}, uuids = {0};
    const bool ok = child_run("kbench-visible-gpus", &(child_options){.argv = STRV(program)},
                              CUDA_TIMEOUT_S, &(child_watch){.interrupt_fd = -1}, &output, err)
                        .outcome == CHILD_SUCCEEDED;
    char *lines = text_take(&output), *rest = NULL;
    for (char *line = strtok_r(lines, "\n", &rest); ok && line;
         line = strtok_r(NULL, "\n", &rest)) {
        for (size_t i = 0; i < all->count; i++) {
            if (text_equal(all->items[i].own.uuid + UUID_PREFIX_LENGTH, line))
                text_appendf(&uuids, "%s,", all->items[i].own.uuid);
        }
    }
    free(lines);
    free(program);
    if (!ok)
        error_prefix(err, "cannot tell which GPUs the indices in CUDA_VISIBLE_DEVICES mean");
    return ok ? text_take(&uuids) : NULL;
}

/* An entry is an index, or the start of a UUID. A whole GPU's UUID stands for its slices. */
static bool is_named(const candidate *gpu, size_t index, const char *entry, size_t length)
{
    char *end = NULL;
    const long number = strtol(entry, &end, 10);
    return end == entry + length ? number == (long)index
                                 : strncmp(entry, gpu->own.uuid, length) == 0 ||
                                       strncmp(entry, gpu->whole.uuid, length) == 0;
}

/* As in CUDA, an entry that names nothing ends the list. */
static size_t choose(candidates *all, const char *list, nvml_identity *chosen)
{
    size_t count = 0;
    bool is_valid = true;
    for (list += strspn(list, SEPARATORS); *list && is_valid; list += strspn(list, SEPARATORS)) {
        const size_t length = strcspn(list, SEPARATORS);
        is_valid = false;
        for (size_t i = 0; i < all->count; i++) {
            candidate *gpu = &all->items[i];
            if (!is_named(gpu, i, list, length))
                continue;
            is_valid = true;
            if (!gpu->is_chosen)
                chosen[count++] = gpu->own;
            gpu->is_chosen = true;
        }
        list += length;
    }
    return count;
}

nvml_identity *visible_gpus(size_t *count, kb_error *err)
{
    candidates all = list_candidates();
    nvml_identity *chosen = alloc_zeroed(all.count + 1, sizeof *chosen);
    error_set(err, ERROR_UNAVAILABLE, "%s",
              all.count     ? "CUDA_VISIBLE_DEVICES hides every GPU"
              : all.has_mig ? "the GPU is in MIG mode, and has no slice that this process may use"
                            : "this process may not use any of the driver's GPUs");
    const char *setting = getenv("CUDA_VISIBLE_DEVICES");
    *count = 0;
    if (!setting) {
        for (; *count < all.count; ++*count)
            chosen[*count] = all.items[*count].own;
    } else if (all.count > 0) {
        char *list = has_index(setting) && !cuda_counts_as_nvml(&all) ? ask_cuda(&all, err)
                                                                      : text_dup(setting);
        *count = list ? choose(&all, list, chosen) : 0;
        free(list);
    }
    free(all.items);
    return chosen;
}
