/* remote_device.h: a device's `slurm` and `remote` keys (docs/remote.md), checked. */
#pragma once

#include "util/jsonc.h"

/* It borrows from the document. All zero for a device of this machine. */
typedef struct {
    const cJSON *slurm, *remote; /* at most one of them */
    const char *kbenchd;         /* where it is installed there; NULL where not given */
    int jobs;                    /* how many a pool runs at once */
    int64_t time_limit_ms;       /* of each allocation; 0 for the partition's default */
} config_remote_device;

bool config_remote_device_read(config_remote_device *where, const jsonc *doc, const cJSON *device,
                               kb_error *err);
