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
    CHILD_NOT_STARTED,
    CHILD_FAILED,  /* it exited with another status than 0, or printed too much */
    CHILD_CRASHED, /* a signal killed it, or the command that it ran as a shell */
    CHILD_TIMED_OUT,
    CHILD_INTERRUPTED,
} child_outcome;

typedef struct {
    child_outcome outcome;
    int exit_status; /* as a shell gives it: 128 + N for signal N; -1 unless it ended by itself */
} child_result;

#define CHILD_RESULT_NOT_STARTED ((child_result){CHILD_NOT_STARTED, -1})
enum { CHILD_STATUS_SIGNALLED = 128 };

/* Its input is empty. Its stdout goes to `output`, or to the log where that is NULL. Nothing that
 * it started is left afterwards. Unless it succeeds, `err` says what became of `name` and quotes
 * its first error and its last lines. */
child_result child_run(const char *name, const child_options *options, double timeout_s,
                       const child_watch *watch, text_buffer *output, kb_error *err);
