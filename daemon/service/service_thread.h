/* service_thread.h: a thread of the service that sleeps on `wake` until it has work. */
#pragma once

#include "service/service.h"
#include "util/wakeup.h"

typedef struct {
    const service *svc;
    pthread_t thread;
    wakeup wake;
} service_thread;

/* `run` gets the service_thread, and must return once its `wake` is stopped. `on_event` gets it
 * too, for events of these kinds; it may be NULL. */
service_thread *service_thread_start(const service *svc, void *(*run)(void *), unsigned kinds,
                                     event_listener *on_event, kb_error *err);
void service_thread_stop(service_thread *self); /* and frees it; accepts NULL */
