/* protocol.h: the daemon's end of docs/reference/protocol.md: one function for each request, with
 * the reply read into a struct. Each sets `err` unless it returns RUNNER_REPLIED. */
#pragma once

#include "device/device.h"
#include "exec/runner/runner.h"
#include "model/case.h"
#include "suite/catalog.h"

/* The first request. This and the next are each split into a send and a receive, so that runners
 * can start at the same time. `code` may be NULL, and so may `only`, what to load, as from
 * catalog_reference_plugins(). A runner of another version is refused. `*idle_bytes` is 0 for one
 * that must not be kept waiting, or gains nothing by it. */
void protocol_send_hello(runner *r, const runner_code *code, const cJSON *only);
runner_status protocol_receive_hello(runner *r, int64_t *idle_bytes, kb_error *err);

/* The strings belong to `json`, which the caller frees. What was not given is NULL. */
typedef struct {
    const char *uuid, *model;
    const cJSON *software;
    cJSON *json;
} open_reply;

runner_status protocol_open(runner *r, const device_info *dev, bool for_profiling,
                            open_reply *reply, kb_error *err);

runner_status protocol_calibrate(runner *r, cJSON **limits, kb_error *err); /* caller frees */

typedef enum { RETRY_NONE = 0, RETRY_SAME = 1, RETRY_NO_GRAPH = 2 } retry_kind; /* bits */

/* The reply to prepare, measure, check, profile or inspect. Start from {0}: each request frees the
 * reply before, and the caller frees the last `json`. */
typedef struct {
    bool ready;    /* prepare succeeded */
    int64_t seed;  /* in the reply to prepare; else -1 */
    bool launched; /* profile succeeded */
    bool restart;  /* the runner must not be used again */
    retry_kind retry;
    const cJSON *result; /* may be NULL */
    bool is_complete;    /* the result has all that its status requires */
    const char *message; /* the result's */
    cJSON *json;
} case_reply;

/* `limits` and `peers_path` may be NULL. */
runner_status protocol_prepare(runner *r, const bench_case *wanted, const cJSON *limits,
                               const char *peers_path, double timeout_s, case_reply *reply,
                               kb_error *err);
runner_status protocol_measure(runner *r, double timeout_s, case_reply *reply, kb_error *err);
runner_status protocol_check(runner *r, double timeout_s, case_reply *reply, kb_error *err);
runner_status protocol_profile(runner *r, double timeout_s, case_reply *reply, kb_error *err);
runner_status protocol_inspect(runner *r, double timeout_s, case_reply *reply, kb_error *err);

/* Asks a short-lived runner for the built-in operators and the plug-ins of `options->code`. It
 * needs no device. A plug-in that cannot be loaded is an error. */
catalog *protocol_describe(const runner_options *options, kb_error *err);

catalog *runner_describe(kb_error *err); /* the built-in operators, on this machine */
