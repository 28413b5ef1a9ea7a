/* device.h: the one device that this process has open. */
#pragma once

#include "runner/backend.h"

typedef struct {
    const backend *backend;
    backend_device opened;
    int64_t memory_limit_bytes; /* 0 for none */
    int64_t retained_bytes;     /* what earlier cases left behind */
    int64_t library_bytes;      /* the part of that which is loaded libraries */
    cJSON *software;
    bool calibrated;
} device;

uint32_t device_kinds_built(void);

/* `self` must not move afterwards. */
bool device_open(device *self, const char *kind, const char *uuid, int64_t memory_limit_bytes,
                 device_use use, kb_error *err);

/* Adds the device's limits, where any are known. */
bool device_calibrate(device *self, cJSON *limits, kb_error *err);

/* Comes before each case. Calibrating wakes the device up, and it changes where later tensors and
 * code lie in memory, which changes times by up to 1%. So every process that times does it once,
 * whether or not it is asked for the limits. */
void device_warm_up(device *self);

int64_t device_free_bytes(const device *self);
cJSON *device_describe(const device *self);

/* The settings of the device and of this thread that could slow or alter a later case. */
cJSON *device_state(const device *self);

/* Waits for all work; a fault that surfaces becomes the outcome. */
bool device_finish(const device *self, const char *during, outcome *out);
