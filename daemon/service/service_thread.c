#include "service/service_thread.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "util/thread.h"

static void destroy(service_thread *self)
{
    events_forget(self->svc->events, self);
    wakeup_destroy(&self->wake);
    free(self);
}

service_thread *service_thread_start(const service *svc, void *(*run)(void *), unsigned kinds,
                                     event_listener *on_event, kb_error *err)
{
    service_thread *self = alloc_zeroed(1, sizeof *self);
    self->svc = svc;
    wakeup_init(&self->wake);
    if (on_event)
        events_listen(svc->events, kinds, on_event, self);
    if (thread_start(&self->thread, run, self, err))
        return self;
    destroy(self);
    return NULL;
}

void service_thread_stop(service_thread *self)
{
    if (!self)
        return;
    wakeup_stop(&self->wake);
    pthread_join(self->thread, NULL);
    destroy(self);
}
