/* waiters.h: connections that are suspended until an event or a deadline. They hold no thread. */
#pragma once

#include <microhttpd.h>

#include "base/error.h"
#include "service/events.h"

enum { WAITERS_MAX = 256 };

typedef struct waiters waiters;

waiters *waiters_new(event_bus *events, kb_error *err);

/* Resumes all and suspends no more. libmicrohttpd aborts if it is stopped before this. */
void waiters_close(waiters *all);
void waiters_free(waiters *all); /* accepts NULL */

/* Take this before looking at the state that is waited for. It is 0 once they are closed. */
uint64_t waiters_epoch(waiters *all);

typedef enum {
    WAIT_SUSPENDED,
    WAIT_LOOK_AGAIN, /* something has happened since `epoch` */
    WAIT_FULL,
} wait_outcome;

/* Only from the access handler or a content reader of that connection. */
wait_outcome waiters_suspend(waiters *all, struct MHD_Connection *connection, uint64_t epoch,
                             unsigned event_kinds, int64_t deadline_ns);
