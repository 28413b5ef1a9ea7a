/* runner.h: one runner process, and the JSON lines to and from it. protocol.h gives those lines
 * their meaning. One thread uses a runner. */
#pragma once

#include "device/remote.h"
#include "exec/runner/code.h"

/* Gets each line that the runner prints, as valid UTF-8 without its line end. */
typedef void runner_log_fn(void *context, const char *line);

typedef struct {
    const char *const *launcher; /* an argv prefix that ends with NULL; or NULL */
    remote *remote;              /* where it runs, which must be held; NULL for here */
    const char *const *env;      /* see child_options */
    child_watch watch;           /* interrupts a call, and gets what the runner prints */
    const runner_code *code;     /* NULL for the built-in operators alone; outlives the runner */
    bool python;                 /* host it in Python even if no plug-in needs that */
    bool profiled; /* a launcher writes between the replies, and reports when the runner ends */
} runner_options;

typedef enum {
    RUNNER_REPLIED,
    RUNNER_REFUSED, /* it answered with an error and is alive; after the ones below it is dead */
    RUNNER_CRASHED, /* it died, or broke the protocol */
    RUNNER_TIMED_OUT,
    RUNNER_INTERRUPTED,
    RUNNER_ABSENT, /* its program was not found behind a launcher */
} runner_status;

typedef struct runner runner;

runner *runner_start(const runner_options *options, kb_error *err);
void runner_hang_up(runner *r); /* accepts NULL; it starts to exit, so several can at once */
void runner_stop(runner *r);    /* accepts NULL; the process is gone when this returns */

bool runner_hosts_python(const runner *r);
bool runner_needs_python(const runner_code *code);  /* for its plug-ins; accepts NULL */
const char *runner_python(const runner_code *code); /* else KBENCHD_PYTHON, else python3 */

/* Ends its input, and logs what it prints until it has ended or the time is up. */
void runner_await_end(runner *r, double timeout_s);

/* Whether it can take a request: it is alive, and has sent no unrequested reply. */
bool runner_is_ready(runner *r);

/* Sets `*reply`, which the caller frees, for RUNNER_REPLIED, and `err` for all else. */
runner_status runner_call(runner *r, const cJSON *request, double timeout_s, cJSON **reply,
                          kb_error *err);

/* runner_call() in two halves, so that two runners can work at once. */
void runner_send(runner *r, const cJSON *request);
runner_status runner_receive(runner *r, double timeout_s, cJSON **reply, kb_error *err);
