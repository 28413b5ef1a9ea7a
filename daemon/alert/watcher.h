/* watcher.h: the thread that analyses history. It sleeps until a job ends or results are imported,
 * and publishes EVENT_ALERTS_CHANGED each time that it has caught up. */
#pragma once

#include "service/service_thread.h"

service_thread *alert_watcher_start(const service *svc, kb_error *err);
