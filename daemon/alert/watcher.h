/* watcher.h: the thread that analyses history. It sleeps until a job ends or results are imported,
 * and publishes EVENT_ALERTS_CHANGED each time that it has caught up. */
#pragma once

#include "service/service.h"

typedef struct alert_watcher alert_watcher;

alert_watcher *alert_watcher_start(const service *svc, kb_error *err);
void alert_watcher_stop(alert_watcher *watcher); /* accepts NULL */
