/* survey.h: what the transports need while the list of devices is being made. */
#pragma once

#include "base/nvml.h"
#include "device/device.h"

typedef struct device_survey {
    const config *cfg;
    const device_list *list; /* the devices found so far */
    bool cuda_built;
    nvml_identity *gpus; /* this machine's GPUs that this process may use; the caller frees it */
    size_t gpu_count;
    char absence[200]; /* why there is no such GPU */
} device_survey;

device_survey survey_take(const config *cfg, const device_list *list, bool cuda_built);

void survey_describe_gpu(device_info *dev, const nvml_identity *gpu);
void survey_describe_host(device_info *dev);

/* Describes a device on another machine from its configuration alone. */
void survey_describe_remote(const device_survey *survey, const config_device *wanted,
                            device_info *dev);

device_info *survey_copies(const device_info *entry, size_t count); /* the caller frees them */

/* Gives `dev` the id "ENTRY:INDEX". */
void survey_number(device_info *dev, const device_info *entry, size_t index);
