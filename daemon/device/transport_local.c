/* Devices of this machine. Commands run as plain children, so there is nothing to acquire. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/machine.h"
#include "device/survey.h"

static bool is_taken(const device_survey *survey, const char *uuid)
{
    const config *cfg = survey->cfg;
    const device_list *list = survey->list;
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

/* A device without a UUID gets the first GPU that no other device has. */
static void bind_gpu(const device_survey *survey, const config_device *wanted, device_info *dev)
{
    const bool launched = wanted->launcher[0] != NULL;
    /* Behind a launcher the GPU may be another machine's, or whichever the launcher hands out. */
    for (size_t i = 0; i < survey->gpu_count && (wanted->uuid || !launched); i++) {
        const char *uuid = survey->gpus[i].uuid;
        if (wanted->uuid ? text_equal(wanted->uuid, uuid) : !is_taken(survey, uuid)) {
            survey_describe_gpu(dev, &survey->gpus[i]);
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
    else if (survey->gpu_count == 0)
        text_copy(dev->problem, sizeof dev->problem, survey->absence);
    else if (wanted->uuid)
        snprintf(dev->problem, sizeof dev->problem, "no GPU here has the UUID %s", wanted->uuid);
    else
        text_copy(dev->problem, sizeof dev->problem, "every GPU here belongs to another device");
}

static device_info *discover(const device_survey *survey, const config_device *wanted,
                             device_info *entry, size_t *count)
{
    if (device_is_gpu(entry))
        bind_gpu(survey, wanted, entry);
    else
        survey_describe_host(entry);
    if (wanted->model)
        text_copy(entry->model, sizeof entry->model, wanted->model);
    *count = 1;
    return survey_copies(entry, 1);
}

static int64_t free_bytes(const device_info *dev)
{
    int64_t total = 0, available = -1;
    if (!device_is_gpu(dev))
        available = machine_free_bytes();
    else if (dev->uuid[0])
        nvml_memory(nvml_gpu_by_uuid(dev->uuid), &total, &available);
    return available;
}

bool device_others_are_hidden(void)
{
    /* The kernel's first PID namespace always has this inode: PROC_PID_INIT_INO. */
    const ino_t initial_namespace = 0xEFFFFFFC;
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != initial_namespace;
}

/* The driver's utilisation covers up to a second, so it may still show our own last case. A caller
 * that can wait sees whether the load outlasts that. */
static bool is_under_load(nvml_gpu *gpu, const child_watch *watch)
{
    enum { MIN_LOAD_PERCENT = 10, SETTLE_MS = 2500, POLL_MS = 50 };
    for (int waited_ms = 0; nvml_load_percent(gpu) >= MIN_LOAD_PERCENT; waited_ms += POLL_MS) {
        if (!watch || waited_ms >= SETTLE_MS)
            return true;
        if (child_watch_interrupted(watch, POLL_MS))
            return false;
    }
    return false;
}

static bool is_in_use(const device_info *dev, int own_runners, const child_watch *watch)
{
    if (!dev->uuid[0])
        return false;
    nvml_gpu *gpu = nvml_gpu_by_uuid(dev->uuid);
    const int expected = own_runners + dev->resident_processes;
    return nvml_process_count(gpu) > expected ||
           (expected == 0 && device_others_are_hidden() && is_under_load(gpu, watch));
}

const device_transport transport_local = {
    .discover = discover,
    .free_bytes = free_bytes,
    .is_in_use = is_in_use,
};
