/* availability.h: whether the service may use a device. It may not while the device is held,
 * outside its allowed hours, or in use by another process. */
#pragma once

#include "service/service.h"
#include "store/runs/jobs.h"

/* The model whose jobs the device takes; NULL where it takes only jobs that name it. */
const char *availability_model_served(const device_info *dev);

/* When the device's hold or off-hours end; 0 if there are none now. A job waits without limit. */
int64_t availability_lent_until_ms(store_tx *tx, const device_info *dev);

/* Gives each of the API's `jobs` that is queued for a device `waits_for`: the ids of the devices
 * that could take it. */
void availability_describe_waits(store_tx *tx, const device_list *devices, cJSON *jobs);

/* The next two call the driver, which can be slow, so give them a reading transaction. */

/* Whether a job that has found `dev` in use since `busy_since_ms` should stop waiting: busy_wait
 * has passed, and no other device that could take the job is idle or running one of our jobs. */
bool availability_wait_is_over(store_tx *tx, const service *svc, const device_info *dev,
                               const store_job *job, int64_t busy_since_ms);

/* The device with its state, queue and hold, as the API shows it. The caller frees it. */
cJSON *availability_describe_device(store_tx *tx, const device_info *dev);
