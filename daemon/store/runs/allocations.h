/* allocations.h: the Slurm jobs that our jobs have asked for, known by their names. */
#pragma once

#include "store/store.h"
#include "util/strv.h"

void store_allocation_submit(store_tx *tx, const char *name, int64_t job, const char *device_id);
void store_allocation_grant(store_tx *tx, const char *name, const char *slurm_job,
                            const char *node);
void store_allocation_end(store_tx *tx, const char *name);

/* The names of those not known to have ended: of one device, or with NULL of all. */
strv store_allocations_open(store_tx *tx, const char *device_id);

cJSON *store_allocations_of_job(store_tx *tx, int64_t job); /* as the API shows them */

/* The one that the device is waiting for or working in, likewise; or NULL. */
cJSON *store_allocation_of_device(store_tx *tx, const char *device_id);
