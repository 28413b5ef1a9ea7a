#include "service/trimmer.h"

#include <malloc.h>

enum { DELAY_MS = 2000, KEPT_BYTES = 256 << 10 };

static void on_event(void *context, const service_event *event)
{
    (void)event;
    service_thread *self = context;
    wakeup_signal(&self->wake);
}

static void *trim_after_work(void *context)
{
    service_thread *self = context;
    while (wakeup_wait_delayed(&self->wake, DELAY_MS)) {
        store_release_memory(self->svc->db);
        malloc_trim(0);
    }
    return NULL;
}

/* malloc_trim() leaves the end of a thread's heap alone. Only free() shortens that, and only if
 * small blocks are merged as they are freed and its threshold is not left to grow to 64 MB. */
static void let_heaps_shrink(void)
{
    mallopt(M_MXFAST, 0);
    mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
}

service_thread *trimmer_start(const service *svc, kb_error *err)
{
    let_heaps_shrink();
    return service_thread_start(svc, trim_after_work, ~0u, on_event, err);
}
