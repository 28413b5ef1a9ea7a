/* script_run.h: runs a script benchmark on a device, and reads what it reports. */
#pragma once

#include "device/device.h"
#include "project/checkout.h"

typedef struct {
    const checkout *co;
    const device_info *dev;
    const char *cache_folder; /* for Triton and Inductor; or NULL */
    child_watch watch;
} script_setting;

/* Appends to `results` what the script reported. If it failed or reported nothing, an error that
 * carries the case's own name comes last; so there is always at least one. False if it was
 * interrupted, and the last is then a `cancelled` skip. */
bool script_run(const script_setting *setting, const cJSON *bench_case, cJSON *results);
