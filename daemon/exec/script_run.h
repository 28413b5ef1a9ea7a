/* script_run.h: runs a script benchmark on a device, and reads what it reports. */
#pragma once

#include "device/device.h"
#include "exec/executor.h"
#include "exec/project/checkout.h"

typedef struct {
    const checkout *co;
    const device_info *dev;
    const char *cache_folder; /* for Triton and Inductor; or NULL */
    child_watch watch;
} script_setting;

/* Appends to `results` what the script reported. If the script failed or reported nothing, the last
 * result is an error with the case's own name. It is a skip instead for EXECUTOR_INTERRUPTED and
 * for EXECUTOR_NO_DEVICE, which also sets `err`. There is no result at all where none of the
 * script's calls was to be timed. */
executor_status script_run(const script_setting *setting, const bench_case *wanted, cJSON *results,
                           kb_error *err);
