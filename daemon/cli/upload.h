/* upload.h: `--upload`: sends a run that was measured here to a service. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "cli/command.h"
#include "device/device.h"
#include "exec/project/checkout.h"
#include "model/run.h"

/* Start from {0}. Its JSON is that of import/formats/upload.c. */
typedef struct {
    cJSON *run;
    cJSON *job;        /* the last of its jobs */
    text_buffer lines; /* of its results */
    int64_t results;
} run_upload;

/* For `run`, which has no store to describe its run. `origin` is from local_describe_origin(). */
void upload_begin(run_upload *upload, const cJSON *origin, const checkout *co,
                  bool branch_is_named);
void upload_begin_job(run_upload *upload, const device_info *dev);
void upload_add_to_job(run_upload *upload, const cJSON *result);
void upload_end_job(run_upload *upload, run_state state, const char *message);

/* For a result that has its `in_job`. */
void upload_add_result(void *upload, const cJSON *result);

/* Sends the run. If that fails, the run stays in a file, and a `status` of EXIT_FINE
 * becomes EXIT_UNUSABLE. `url` is as for client_new(). */
exit_status upload_send(run_upload *upload, const char *url, exit_status status);

void upload_free(run_upload *upload);
