/* import_queue.h: the thread that carries out imports and deletions, one at a time, in order.
 * When a task ends, EVENT_RUN_CHANGED is published. */
#pragma once

#include "import/options.h"
#include "service/import_load.h"
#include "service/service.h"
#include "service/spool.h"
#include "util/strv.h"

typedef struct import_queue import_queue;

typedef enum { TASK_IMPORT, TASK_DELETE_IMPORT, TASK_DELETE_RUN } import_queue_task_kind;

typedef struct import_queue_task {
    import_queue_task_kind kind;
    int64_t id; /* of what to delete; of an import, once it is made */
    spool file; /* to import */
    import_defaults defaults;
    const char *requested_by;
    strv strings; /* owns the text of the two fields above */
    bool submitted;

    /* To be read once import_queue_has_ended(). */
    bool is_repeat;
    kb_error error; /* ERROR_NONE where it was done */

    _Atomic bool ended;
    _Atomic int holders;
    struct import_queue_task *next;
} import_queue_task;

/* Starts by cleaning up any import or deletion that was interrupted. Uploads are kept in `folder`.
 */
import_queue *import_queue_start(const service *svc, const char *folder, upload_judge *judge,
                                 kb_error *err);

/* Stopping fails every task that has not ended, and all later ones. Both accept NULL. */
void import_queue_stop(import_queue *tasks);
void import_queue_free(import_queue *tasks);

/* The caller releases a task, and may do so before it has ended. NULL is failure. */
import_queue_task *import_queue_task_new(const import_queue *tasks, import_queue_task_kind kind,
                                         kb_error *err);
void import_queue_task_release(void *held);

void import_queue_submit(import_queue *tasks, import_queue_task *task);
bool import_queue_has_ended(const import_queue_task *task);
