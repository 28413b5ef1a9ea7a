#include "cli/service_parts.h"

#include <stdlib.h>

#include "queue/cancel.h"
#include "queue/remote_lease.h"
#include "util/leftovers.h"

bool service_parts_start(service_parts *parts, http_api api, const char *spool_folder,
                         kb_error *err)
{
    const service *svc = api.svc = &parts->svc;
    api.schedules = parts->schedules;
    return (api.trimmer = parts->trimmer = trimmer_start(svc, err)) &&
           (api.imports = parts->imports =
                import_queue_start(svc, spool_folder, verdict_judge_upload, err)) &&
           (api.notifications = parts->notifications = notifier_start(svc, err)) &&
           remote_lease_sweep(svc, err) && queue_recover(svc, err) &&
           scheduler_start(parts->schedules, err) &&
           (parts->watcher = alert_watcher_start(svc, err)) &&
           (parts->verdicts = verdict_thread_start(svc, err)) &&
           (parts->retention = retention_start(svc, err)) &&
           (parts->project_stages = stages_start(svc, err)) &&
           (parts->device_workers = workers_start(svc, err)) &&
           (parts->server = http_server_start(&api, &parts->listener, parts->allowed_hosts, err));
}

void service_parts_stop(service_parts *parts)
{
    workers_stop(parts->device_workers);
    import_queue_stop(parts->imports);
    stages_stop(parts->project_stages);
    http_server_stop(parts->server);
    service_thread_stop(parts->retention);
    service_thread_stop(parts->verdicts);
    service_thread_stop(parts->watcher);
    notifier_stop(parts->notifications);
    service_thread_stop(parts->trimmer);
    leftovers_kill();
    import_queue_free(parts->imports);
    scheduler_free(parts->schedules);
    free((void *)parts->allowed_hosts);
    store_close(parts->svc.db);
    device_list_free(parts->svc.devices);
    catalog_free(parts->svc.operators);
    config_free(parts->svc.cfg);
    free(parts->svc.suites_folder);
    free(parts->svc.data_folder);
    event_bus_free(parts->svc.events);
}
