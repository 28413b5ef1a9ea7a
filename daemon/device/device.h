/* device.h: the devices that the configuration lists. If it lists none, every GPU that the driver
 * shows, and `host`. A list never changes, so threads may share one. */
#pragma once

#include "config/config.h"
#include "device/remote.h"

typedef struct device_info {
    char id[96];      /* as configured, with ":N" for one of several; else a UUID, or "host" */
    const char *kind; /* "cuda" or "host" */
    char uuid[96];    /* empty for a host */
    char model[128];
    int64_t total_bytes;         /* 0 where unknown */
    int64_t memory_limit_bytes;  /* 0 for none */
    const char *const *launcher; /* ends with NULL, or is NULL; borrowed from the configuration */
    char problem[256];           /* why a configured GPU cannot be used; else empty */
    weekly_hours allowed_hours;
    int resident_processes;
    remote *remote;                  /* NULL on this machine; for the thread that runs its cases */
    const struct device_info *group; /* stands for any device of its pool or SSH host; or NULL */
} device_info;

typedef struct {
    device_info *items;
    size_t count;
    device_info *groups; /* one for each entry that stands for several alike devices */
    size_t group_count;
    char no_gpu_reason[512]; /* a sentence for people where no GPU is usable; else empty */
} device_list;

/* `cfg` must outlive the list. `cuda_built` is catalog_has_kind(cat, "cuda"). */
device_list *device_discover(const config *cfg, bool cuda_built);
void device_list_free(device_list *list); /* accepts NULL */

bool device_check_patches(const device_info *dev, kb_error *err); /* may one run on it? */
bool device_is_gpu(const device_info *dev);
const device_transport *device_transport_of(const device_info *dev);
const device_info *device_find(const device_list *list, const char *id);       /* NULL where none */
const device_info *device_find_group(const device_list *list, const char *id); /* likewise */

/* The memory that a case could have now, within the device's limit; -1 where unknown. */
int64_t device_free_bytes(const device_info *dev);

/* Whether the driver shows more processes on this GPU than our `own_runners`. Processes are counted
 * because their ids differ inside a container. For an SSH host this is the most recent answer. */
bool device_is_in_use(const device_info *dev, int own_runners);

/* Whether we are in a container, where the driver omits the processes of other containers. With
 * no runner of ours on a GPU, its load then also counts as use. */
bool device_others_are_hidden(void);

/* Like device_is_in_use(), but asks an SSH host anew and waits for our own load to fade. Only for
 * the thread that runs the device's cases. */
bool device_ask_in_use(const device_info *dev, int own_runners, const child_watch *watch);

/* `id`, `kind`, `model`, and where they apply `uuid`, `total_bytes`, `free_bytes`,
 * `memory_limit_bytes`, `reached_by` and `problem`. The caller frees it. */
cJSON *device_to_json(const device_info *dev);

/* Where one job goes. */
typedef struct {
    const device_info *device;
    bool any_of_model; /* whichever device of its kind and model is idle will do */
} device_choice;

/* `wanted` is an id, a UUID, a model, a list of them, or "all" (each device). NULL is each GPU
 * model once, or the host where there is no GPU. Returns at least one choice, none of them twice,
 * in an array that the caller frees; or NULL. */
device_choice *device_select(const device_list *list, const cJSON *wanted, size_t *count,
                             kb_error *err);

bool device_may_take(const device_info *dev, const device_choice *choice);
