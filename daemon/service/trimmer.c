#include "service/trimmer.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "util/thread.h"
#include "util/wakeup.h"

enum { DELAY_MS = 2000, KEPT_BYTES = 256 << 10 };

struct trimmer {
    const service *svc;
    pthread_t thread;
    wakeup wake;
    atomic_bool due; /* while it is set, further work need not wake the thread */
};

void trimmer_note_work(trimmer *t)
{
    if (!atomic_exchange(&t->due, true))
        wakeup_signal(&t->wake);
}

static void on_event(void *context, const service_event *event)
{
    (void)event;
    trimmer_note_work(context);
}

static void *trim_after_work(void *context)
{
    trimmer *t = context;
    while (wakeup_wait(&t->wake, WAKEUP_FOREVER) && wakeup_wait(&t->wake, DELAY_MS)) {
        t->due = false;
        store_release_memory(t->svc->db);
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

static void destroy(trimmer *t)
{
    events_forget(t->svc->events, t);
    wakeup_destroy(&t->wake);
    free(t);
}

trimmer *trimmer_start(const service *svc, kb_error *err)
{
    let_heaps_shrink();
    trimmer *t = alloc_zeroed(1, sizeof *t);
    t->svc = svc;
    wakeup_init(&t->wake);
    events_listen(svc->events, ~0u, on_event, t);
    if (thread_start(&t->thread, trim_after_work, t, err))
        return t;
    destroy(t);
    return NULL;
}

void trimmer_stop(trimmer *t)
{
    if (!t)
        return;
    wakeup_stop(&t->wake);
    pthread_join(t->thread, NULL);
    destroy(t);
}
