#include "device/survey.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/machine.h"
#include "device/visible_gpus.h"

device_survey survey_take(const config *cfg, const device_list *list, bool cuda_built)
{
    kb_error err;
    const bool loaded = nvml_load(&err);
    const size_t present = nvml_gpu_count();
    device_survey found = {.cfg = cfg, .list = list, .cuda_built = cuda_built};
    found.gpus = cuda_built && present > 0 ? visible_gpus(&found.gpu_count, &err)
                                           : alloc_zeroed(1, sizeof *found.gpus);
    const char *absence = "";
    if (!loaded)
        absence = err.message;
    else if (present == 0)
        absence = "the NVIDIA driver shows no GPU";
    else if (!cuda_built)
        absence = "kbenchd was built without the CUDA Toolkit; put nvcc on PATH and build it again";
    else if (found.gpu_count == 0)
        absence = err.message;
    text_copy(found.absence, sizeof found.absence, absence);
    return found;
}

void survey_describe_gpu(device_info *dev, const nvml_identity *gpu)
{
    text_copy(dev->uuid, sizeof dev->uuid, gpu->uuid);
    text_copy(dev->model, sizeof dev->model, gpu->model);
    int64_t free_bytes;
    nvml_memory(nvml_gpu_by_uuid(gpu->uuid), &dev->total_bytes, &free_bytes);
}

void survey_describe_host(device_info *dev)
{
    machine_cpu_model(dev->model, sizeof dev->model);
    dev->total_bytes = machine_total_bytes();
}

void survey_describe_remote(const device_survey *survey, const config_device *wanted,
                            device_info *dev)
{
    text_copy(dev->uuid, sizeof dev->uuid, wanted->uuid ? wanted->uuid : "");
    text_copy(dev->model, sizeof dev->model, wanted->model ? wanted->model : "unknown");
    /* Suites are expanded here, with the impls that our own runner lists. */
    if (device_is_gpu(dev) && !survey->cuda_built)
        text_copy(dev->problem, sizeof dev->problem,
                  "this kbenchd was built without the CUDA Toolkit, so it does not know the GPU "
                  "impls; install the same build on both machines");
}

device_info *survey_copies(const device_info *entry, size_t count)
{
    device_info *items = alloc_zeroed(count, sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = *entry;
    return items;
}

void survey_number(device_info *dev, const device_info *entry, size_t index)
{
    snprintf(dev->id, sizeof dev->id, "%.80s:%u", entry->id, (unsigned)index);
}
