#include "alert/watcher.h"

#include <stdlib.h>

#include "alert/analysis.h"
#include "base/alloc.h"
#include "store/alerts/history.h"
#include "util/log.h"
#include "util/thread.h"

enum { RETRY_MS = 10000 };

struct alert_watcher {
    const service *svc;
    pthread_t thread;
    wakeup wake;
};

static void on_event(void *context, const service_event *event)
{
    alert_watcher *watcher = context;
    /* One result of a job can wait for the job's end. */
    if ((event->kinds & EVENT_RUN_CHANGED) || !event->result)
        wakeup_signal(&watcher->wake);
}

static void *watch(void *context)
{
    alert_watcher *watcher = context;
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

static void destroy(alert_watcher *watcher)
{
    events_forget(watcher->svc->events, watcher);
    wakeup_destroy(&watcher->wake);
    free(watcher);
}

alert_watcher *alert_watcher_start(const service *svc, kb_error *err)
{
    alert_watcher *watcher = alloc_zeroed(1, sizeof *watcher);
    watcher->svc = svc;
    wakeup_init(&watcher->wake);
    events_listen(svc->events, EVENT_RUN_CHANGED | EVENT_RESULT_STORED, on_event, watcher);
    if (thread_start(&watcher->thread, watch, watcher, err))
        return watcher;
    destroy(watcher);
    return NULL;
}

void alert_watcher_stop(alert_watcher *watcher)
{
    if (!watcher)
        return;
    wakeup_stop(&watcher->wake);
    pthread_join(watcher->thread, NULL);
    destroy(watcher);
}
