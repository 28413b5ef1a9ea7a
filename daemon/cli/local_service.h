/* local_service.h: a service inside this process, for `gate --local`. Its one project is the work
 * tree, its database ends with it, and only its own client can reach it. Builds are kept for the
 * next time in the user's cache folder. */
#pragma once

#include "cli/upload.h"
#include "cli/work_tree.h"
#include "client/client.h"

typedef struct local_service local_service;

/* Also snapshots the work tree and finds its base, and sets `project`, `commit`, `base` and
 * `branch` in the body of POST runs. NULL on failure, as where `stop` is set while it waits for
 * another gate. */
local_service *local_service_start(work_tree *tree, const cli_args *args, cJSON *request,
                                   const volatile sig_atomic_t *stop, kb_error *err);
void local_service_stop(local_service *self); /* and frees it; accepts NULL */

api_client *local_service_client(const local_service *self); /* the caller frees it */

bool local_service_export(const local_service *self, int64_t run, run_upload *upload,
                          kb_error *err);
