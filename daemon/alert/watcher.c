#include "alert/watcher.h"

#include "alert/analysis.h"
#include "store/alerts/history.h"
#include "util/log.h"

enum { RETRY_MS = 10000 };

static void on_event(void *context, const service_event *event)
{
    service_thread *watcher = context;
    /* One result of a job can wait for the job's end. */
    if ((event->kinds & EVENT_RUN_CHANGED) || !event->result)
        wakeup_signal(&watcher->wake);
}

static void *watch(void *context)
{
    service_thread *watcher = context;
    int64_t wait_ms;
    do {
        kb_error err;
        bool worked = false;
        bool ok = analysis_catch_up(watcher->svc->db, &watcher->wake, &worked, &err);
        if (worked)
            events_publish(watcher->svc->events, (service_event){.kinds = EVENT_ALERTS_CHANGED});
        if (ok) {
            store_tx *tx = store_read(watcher->svc->db);
            wait_ms = store_analysis_pending(tx) ? 0 : WAKEUP_FOREVER;
            ok = store_end(tx, &err);
        }
        if (!ok) {
            log_error("looking for changes: %s; trying again", err.message);
            wait_ms = RETRY_MS;
        }
    } while (wakeup_wait(&watcher->wake, wait_ms));
    return NULL;
}

service_thread *alert_watcher_start(const service *svc, kb_error *err)
{
    return service_thread_start(svc, watch, EVENT_RUN_CHANGED | EVENT_RESULT_STORED, on_event, err);
}
