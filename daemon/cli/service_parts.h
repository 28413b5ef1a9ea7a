/* service_parts.h: starts and stops the threads of a service. */
#pragma once

#include "alert/watcher.h"
#include "gate/verdict_thread.h"
#include "http/server.h"
#include "pipeline/stages.h"
#include "queue/worker.h"
#include "service/retention.h"

/* The caller sets the first group of fields, and service_parts_stop() frees them. The others are
 * in the order in which they start. What has not started is NULL. */
typedef struct {
    service svc;
    scheduler *schedules;
    http_listener listener;
    const char **allowed_hosts; /* ends with NULL */

    service_thread *trimmer;
    import_queue *imports;
    notifier *notifications;
    service_thread *watcher, *verdicts, *retention;
    stages *project_stages;
    workers *device_workers;
    http_server *server;
} service_parts;

/* `api` needs only its settings: `web_folder`, `banner` and `reads`. Imports are spooled in
 * `spool_folder`. The threads inherit the caller's signal mask. */
bool service_parts_start(service_parts *parts, http_api api, const char *spool_folder,
                         kb_error *err);

void service_parts_stop(service_parts *parts); /* also after a start that failed, or none */
