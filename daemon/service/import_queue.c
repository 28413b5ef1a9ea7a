#include "service/import_queue.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "service/import_load.h"
#include "store/imports/imports.h"
#include "util/log.h"
#include "util/thread.h"
#include "util/wakeup.h"

enum { RETRY_MS = 1000 };

struct import_queue {
    const service *svc;
    char *folder;
    upload_judge *judge;
    pthread_t thread;
    wakeup wake;
    bool untidy;           /* cleanup failed, as on a full disk; used only by the thread */
    pthread_mutex_t mutex; /* guards the queue */
    import_queue_task *queue;
    atomic_bool stopping;
};

import_queue_task *import_queue_task_new(const import_queue *tasks, import_queue_task_kind kind,
                                         kb_error *err)
{
    import_queue_task *task = alloc_zeroed(1, sizeof *task);
    task->kind = kind;
    task->file.fd = -1;
    task->holders = 1;
    if (kind != TASK_IMPORT || spool_open(&task->file, tasks->folder, err))
        return task;
    import_queue_task_release(task);
    return NULL;
}

void import_queue_task_release(void *held)
{
    import_queue_task *task = held;
    if (--task->holders > 0)
        return;
    spool_close(&task->file);
    strv_free(&task->strings);
    free(task);
}

bool import_queue_has_ended(const import_queue_task *task)
{
    return task->ended;
}

static bool import_file(const import_queue *tasks, batch *work, import_queue_task *task)
{
    const load_request request = {.file = &task->file,
                                  .defaults = task->defaults,
                                  .requested_by = task->requested_by,
                                  .builtin = tasks->svc->operators,
                                  .judge = tasks->judge};
    return spool_map(&task->file, &task->error) &&
           (task->id = load_file(work, &request, &task->is_repeat, &task->error));
}

/* The transaction that shows or hides runs also updates as many summaries as it has time for, so
 * that readers see a small change all at once. */
static bool commit_change(batch *work, kb_error *err)
{
    store_tx *tx = batch_tx(work);
    while (!batch_is_due(work) && (store_import_sweep(tx) || store_import_settle(tx)))
        continue;
    work->tx = NULL;
    return store_end(tx, err);
}

static void tidy(import_queue *tasks, batch *work)
{
    kb_error err;
    const bool logged = tasks->untidy;
    tasks->untidy = !batch_tidy(work, &err);
    if (tasks->untidy && !logged && !tasks->stopping)
        log_error("tidying up after an import or a deletion: %s; trying again", err.message);
}

static void carry_out(import_queue *tasks, import_queue_task *task)
{
    batch work = {.db = tasks->svc->db, .stopping = &tasks->stopping};
    store_import_use_cache(batch_tx(&work), true);
    /* Runs left hidden by an earlier failure would otherwise be shown with this import. */
    bool ok = batch_tidy(&work, &task->error);
    if (ok && task->kind == TASK_IMPORT)
        ok = import_file(tasks, &work, task);
    else if (ok)
        (task->kind == TASK_DELETE_RUN ? store_run_hide : store_import_hide)(batch_tx(&work),
                                                                             task->id);
    if (ok && commit_change(&work, &task->error))
        task->error.kind = ERROR_NONE;
    spool_close(&task->file);
    tidy(tasks, &work);
    store_import_use_cache(batch_tx(&work), false);
    batch_end(&work, &(kb_error){0});
}

static import_queue_task *next_task(import_queue *tasks)
{
    pthread_mutex_lock(&tasks->mutex);
    import_queue_task *task = tasks->queue;
    if (task)
        tasks->queue = task->next;
    pthread_mutex_unlock(&tasks->mutex);
    return task;
}

static void publish_change(const import_queue *tasks)
{
    events_publish(tasks->svc->events,
                   (service_event){.kinds = EVENT_RUN_CHANGED | EVENT_RESULT_STORED});
}

static void catch_up(import_queue *tasks)
{
    tidy(tasks, &(batch){.db = tasks->svc->db, .stopping = &tasks->stopping});
    if (!tasks->untidy)
        publish_change(tasks);
}

static void carry_out_all(import_queue *tasks)
{
    for (import_queue_task *task; (task = next_task(tasks));) {
        carry_out(tasks, task);
        task->ended = true;
        import_queue_task_release(task);
        publish_change(tasks);
    }
}

static void *serve_tasks(void *context)
{
    import_queue *tasks = context;
    catch_up(tasks);
    while (wakeup_wait(&tasks->wake, tasks->untidy ? RETRY_MS : WAKEUP_FOREVER)) {
        if (tasks->untidy)
            catch_up(tasks);
        carry_out_all(tasks);
    }
    carry_out_all(tasks);
    return NULL;
}

void import_queue_submit(import_queue *tasks, import_queue_task *task)
{
    task->submitted = true;
    pthread_mutex_lock(&tasks->mutex);
    if (tasks->stopping) {
        error_set(&task->error, ERROR_UNAVAILABLE,
                  "the service is stopping; send this again later");
        task->ended = true;
    } else {
        import_queue_task **last = &tasks->queue;
        while (*last)
            last = &(*last)->next;
        *last = task;
        task->holders++;
        wakeup_signal(&tasks->wake);
    }
    pthread_mutex_unlock(&tasks->mutex);
}

import_queue *import_queue_start(const service *svc, const char *folder, upload_judge *judge,
                                 kb_error *err)
{
    import_queue *tasks = alloc_zeroed(1, sizeof *tasks);
    tasks->svc = svc;
    tasks->judge = judge;
    tasks->folder = text_dup(folder);
    pthread_mutex_init(&tasks->mutex, NULL);
    wakeup_init(&tasks->wake);
    if (thread_start(&tasks->thread, serve_tasks, tasks, err))
        return tasks;
    import_queue_free(tasks);
    return NULL;
}

void import_queue_stop(import_queue *tasks)
{
    if (!tasks)
        return;
    pthread_mutex_lock(&tasks->mutex);
    tasks->stopping = true;
    pthread_mutex_unlock(&tasks->mutex);
    wakeup_stop(&tasks->wake);
    pthread_join(tasks->thread, NULL);
}

void import_queue_free(import_queue *tasks)
{
    if (!tasks)
        return;
    wakeup_destroy(&tasks->wake);
    pthread_mutex_destroy(&tasks->mutex);
    free(tasks->folder);
    free(tasks);
}
