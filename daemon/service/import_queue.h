/* import_queue.h: the thread that carries out imports and deletions, one at a time and in turn.
 * When a task ends, EVENT_RUN_CHANGED is published. */
#pragma once

#include "service/service.h"
#include "service/spool.h"

typedef struct intake intake;

typedef enum { TASK_IMPORT, TASK_DELETE_IMPORT, TASK_DELETE_RUN } intake_task_kind;

typedef struct intake_task {
    intake_task_kind kind;
    int64_t id;    /* of what to delete; of an import, once it is made */
    spool file;    /* to import */
    cJSON *fields; /* the query of POST imports, and `requested_by` */
    bool submitted;

    /* To be read once intake_has_ended(). */
    bool is_repeat;
    kb_error error; /* ERROR_NONE where it was done */

    _Atomic bool ended;
    _Atomic int holders;
    struct intake_task *next;
} intake_task;

/* First puts right whatever the last service left half done. Uploads are kept in `folder`. */
intake *intake_start(const service *svc, const char *folder, kb_error *err);

/* The first fails every task that has not ended, and all later ones. Both accept NULL. */
void intake_stop(intake *tasks);
void intake_free(intake *tasks);

/* The caller releases a task, and may do so before it has ended. NULL is failure. */
intake_task *intake_task_new(const intake *tasks, intake_task_kind kind, kb_error *err);
void intake_task_release(void *held);

void intake_submit(intake *tasks, intake_task *task);
bool intake_has_ended(const intake_task *task);
