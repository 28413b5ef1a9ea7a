/* child_run.h: runs a child process to its end, within a time limit. */
#pragma once

#include "util/child.h"

enum { CHILD_MAX_OUTPUT_BYTES = 256 << 20 };

/* Whoever waits for long work: how they stop it, and where its output goes. */
typedef struct {
    int interrupt_fd; /* the work ends once this polls readable; -1 for none */
    void (*log)(void *context, const char *line); /* valid UTF-8, no line end; may be NULL */
    void *log_context;
} child_watch;

void child_watch_note(const child_watch *watch, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Waits up to `wait_ms` for an interrupt, and says whether there is one. */
bool child_watch_interrupted(const child_watch *watch, int wait_ms);

typedef enum {
    CHILD_SUCCEEDED,
    CHILD_FAILED,  /* it exited with another status than 0, or could not start */
    CHILD_CRASHED, /* a signal killed it */
    CHILD_TIMED_OUT,
    CHILD_INTERRUPTED,
} child_outcome;

/* Its input is empty. Its stdout goes to `output`, or to the log where that is NULL. Nothing of its
 * process group is left afterwards. Unless it succeeds, `err` says what became of `name` and
 * quotes its first error and its last lines. */
child_outcome child_run(const char *name, const child_options *options, double timeout_s,
                        const child_watch *watch, text_buffer *output, kb_error *err);
