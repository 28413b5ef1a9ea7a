/* run_log.h: each run's log. Of a long one, the head and the tail are kept. */
#pragma once

#include "store/store.h"

enum { RUN_LOG_HEAD_BYTES = 3 << 20, RUN_LOG_TAIL_BYTES = 1 << 20 };

/* A line of the service's own, which gets the time before it. */
void store_log_line(store_tx *tx, int64_t run, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* What a child process printed, as valid UTF-8. */
void store_log_text(store_tx *tx, int64_t run, const char *text);

/* Fails the transaction where there is no such run. Never NULL. */
char *store_log_read(store_tx *tx, int64_t run, int64_t offset_bytes);
