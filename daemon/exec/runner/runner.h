/* runner.h: one runner process, and the daemon's end of docs/protocol.md. One thread uses it. */
#pragma once

#include "device/remote.h"
#include "exec/runner/code.h"
#include "suite/catalog.h"

/* Gets each line that the runner prints, as valid UTF-8 without its line end. */
typedef void runner_log_fn(void *context, const char *line);

typedef struct {
    const char *const *launcher; /* an argv prefix that ends with NULL; or NULL */
    remote *remote;              /* where it runs, which must be held; NULL for here */
    const char *const *env;      /* see child_options */
    int interrupt_fd;            /* a call ends once this polls readable; -1 for none */
    runner_log_fn *log;          /* may be NULL */
    void *log_context;
    const runner_code *code; /* NULL for the built-in operators alone; outlives the runner */
    bool python;             /* host it in Python, as it is anyway where a plug-in needs that */
    bool retune;             /* as in runner_code, whose own is for the executor to act on */
    bool profiled; /* a launcher writes between the replies, and reports when the runner ends */
} runner_options;

typedef enum {
    RUNNER_REPLIED,
    RUNNER_REFUSED, /* it answered with an error, and lives on; after those below it is dead */
    RUNNER_CRASHED, /* it died, or broke the protocol */
    RUNNER_TIMED_OUT,
    RUNNER_INTERRUPTED,
    RUNNER_ABSENT, /* its program was not found behind a launcher */
} runner_status;

typedef struct runner runner;

runner *runner_start(const runner_options *options, kb_error *err);
void runner_stop(runner *r); /* accepts NULL; the process is gone when this returns */

bool runner_hosts_python(const runner *r);
bool runner_needs_python(const runner_code *code);  /* for its plug-ins; accepts NULL */
const char *runner_python(const runner_code *code); /* else KBENCHD_PYTHON, else python3 */

/* Ends its input, and logs what it prints until it has ended or the time is up. */
void runner_await_end(runner *r, double timeout_s);

/* Whether it can take a request: it is alive, and has said nothing unasked. */
bool runner_is_ready(runner *r);

/* Sets `*reply`, which the caller frees, for RUNNER_REPLIED, and `err` for all else. */
runner_status runner_call(runner *r, const cJSON *request, double timeout_s, cJSON **reply,
                          kb_error *err);

/* runner_call() in two halves, for a request under 4 KiB, so that two runners can work at once. */
void runner_send(runner *r, const cJSON *request);
runner_status runner_receive(runner *r, double timeout_s, cJSON **reply, kb_error *err);

/* The first call: says hello, and refuses a runner of another version. */
runner_status runner_greet(runner *r, cJSON **reply, kb_error *err);

cJSON *runner_request(const char *name); /* {"request": name}, which the caller frees */

/* Asks a short-lived runner on this machine for the built-in operators. */
catalog *runner_describe(kb_error *err);

/* Likewise for those and the plug-ins of `options->code`. It needs no device. A plug-in that cannot
 * be loaded is the error. */
catalog *runner_describe_with(const runner_options *options, kb_error *err);
