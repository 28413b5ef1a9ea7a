/* remote_device.h: a device's `slurm` and `remote` keys (docs/how-to/remote.md), checked. */
#pragma once

#include "util/jsonc.h"
#include "util/strv.h"

typedef enum { TRANSPORT_LOCAL, TRANSPORT_SLURM, TRANSPORT_SSH } transport_kind;

typedef struct {
    const char *partition, *gres;
    int jobs;              /* how many the pool runs at once */
    int64_t time_limit_ms; /* of each allocation; 0 for the partition's default */
    strv options;          /* more arguments for srun */
} config_slurm;

typedef struct {
    strv launcher;
    const char *folder; /* for builds and caches there */
} config_ssh;

/* Strings are borrowed from the document, and are NULL where not given. */
typedef struct {
    transport_kind transport;
    const char *kbenchd; /* where it is installed there */
    config_slurm slurm;
    config_ssh ssh;
} config_remote_device;

/* Call config_remote_device_free() even after a failure. */
bool config_remote_device_read(config_remote_device *where, const jsonc *doc, const cJSON *device,
                               kb_error *err);
void config_remote_device_free(config_remote_device *where);
