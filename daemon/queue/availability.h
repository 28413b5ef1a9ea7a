/* availability.h: when a device is somebody else's: lent out, outside its hours, or in use. */
#pragma once

#include "service/service.h"
#include "store/runs/jobs.h"

/* When the device is ours again; 0 if it is now. A job waits for that without limit. */
int64_t availability_lent_until_ms(store_tx *tx, const device_info *dev);

/* Whether a job that has found `dev` in use since `busy_since_ms` should stop waiting: its limit is
 * over, and no other device that could take it is merely occupied with our own queue. */
bool availability_wait_is_over(store_tx *tx, const service *svc, const device_info *dev,
                               const store_job *job, int64_t busy_since_ms);

/* The device with its state, queue and hold, as the API shows it. The caller frees it. */
cJSON *availability_describe_device(store_tx *tx, const device_info *dev);
