#include "exec/executor.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "exec/result.h"
#include "exec/runner/peers.h"
#include "suite/case.h"

enum { OPEN_TIMEOUT_S = 120, CALIBRATE_TIMEOUT_S = 120, PROFILE_TIMEOUT_S = 3600 };

struct executor {
    const device_info *dev;
    runner_log_fn *log;
    void *log_context;
    const runner_code *code;
    runner *current;
    cJSON *limits, *software;
    char gpu_uuid[96], limits_place[96];
    bool calibration_tried; /* in this job */
    bool retuned;           /* since the code was set */
    bool profiling;
    char *peers; /* the file that has the present case's impl, if that is a peer */
    int interrupt_fd;
    atomic_bool interrupted, runner_alive;
};

executor *executor_new(const device_info *dev, runner_log_fn *log, void *log_context)
{
    executor *ex = alloc_zeroed(1, sizeof *ex);
    ex->dev = dev;
    ex->log = log;
    ex->log_context = log_context;
    ex->interrupt_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return ex;
}

static void stop_runner(executor *ex)
{
    runner_stop(ex->current);
    ex->current = NULL;
    ex->runner_alive = false;
}

void executor_release(executor *ex)
{
    stop_runner(ex);
    ex->calibration_tried = false;
    ex->gpu_uuid[0] = '\0';
}

const char *executor_gpu_uuid(const executor *ex)
{
    return ex->gpu_uuid;
}

void executor_set_code(executor *ex, const runner_code *code)
{
    stop_runner(ex);
    ex->code = code;
    ex->retuned = false;
}

void executor_forget_limits(executor *ex)
{
    cJSON_Delete(ex->limits);
    ex->limits = NULL;
    ex->calibration_tried = false;
}

void executor_free(executor *ex)
{
    if (!ex)
        return;
    stop_runner(ex);
    cJSON_Delete(ex->limits);
    cJSON_Delete(ex->software);
    free(ex->peers);
    close(ex->interrupt_fd);
    free(ex);
}

void executor_interrupt(executor *ex)
{
    ex->interrupted = true;
    eventfd_write(ex->interrupt_fd, 1);
}

void executor_resume(executor *ex)
{
    ex->interrupted = false;
    eventfd_read(ex->interrupt_fd, &(eventfd_t){0});
}

bool executor_runner_alive(const executor *ex)
{
    return ex->runner_alive;
}

static void note(const executor *ex, const char *what, const char *cause)
{
    char *line = text_format("%s: %s", what, cause ? cause : "no cause was given");
    if (ex->log)
        ex->log(ex->log_context, line);
    free(line);
}

/* Takes `request`. After any failure the next case gets a fresh process. */
static runner_status call(executor *ex, cJSON *request, double timeout_s, cJSON **reply,
                          kb_error *err)
{
    const runner_status status = runner_call(ex->current, request, timeout_s, reply, err);
    cJSON_Delete(request);
    if (status != RUNNER_REPLIED)
        stop_runner(ex);
    return status;
}

static runner_status start_runner(executor *ex, kb_error *err)
{
    const device_info *dev = ex->dev;
    const child_watch watch = {ex->interrupt_fd, ex->log, ex->log_context};
    if (!remote_acquire(dev->remote, NULL, &watch, err))
        return ex->interrupted ? RUNNER_INTERRUPTED : RUNNER_CRASHED;
    char *visible = text_format("CUDA_VISIBLE_DEVICES=%s", dev->uuid);
    const char *const env[] = {dev->uuid[0] ? visible : NULL, NULL};
    const runner_options options = {.launcher = dev->launcher,
                                    .remote = dev->remote,
                                    .env = env,
                                    .interrupt_fd = ex->interrupt_fd,
                                    .log = ex->log,
                                    .log_context = ex->log_context,
                                    .code = ex->code,
                                    .python = ex->peers != NULL,
                                    .retune = ex->code && ex->code->retune && !ex->retuned,
                                    .profiled = ex->profiling};
    ex->runner_alive = true;
    ex->current = runner_start(&options, err);
    free(visible);
    cJSON *reply = NULL;
    const runner_status status =
        ex->current ? runner_greet(ex->current, &reply, err) : RUNNER_ABSENT;
    cJSON_Delete(reply);
    if (status == RUNNER_REPLIED)
        ex->retuned |= runner_hosts_python(ex->current);
    else
        stop_runner(ex);
    return status;
}

/* A pool hands out any of its GPUs, and the limits of one are not those of the next. */
static bool take_pools_device(executor *ex, const cJSON *opened, kb_error *err)
{
    const remote *pool = ex->dev->remote;
    const char *uuid = json_string(opened, "uuid"),
               *place = uuid ? uuid : remote_report(pool)->node;
    text_copy(ex->gpu_uuid, sizeof ex->gpu_uuid, uuid ? uuid : "");
    if (!text_equal(place, ex->limits_place)) {
        cJSON_Delete(ex->limits);
        ex->limits = NULL;
        text_copy(ex->limits_place, sizeof ex->limits_place, place);
    }
    return remote_check_model(pool, json_string(opened, "model"), err);
}

static runner_status begin_opening(executor *ex, kb_error *err)
{
    const device_info *dev = ex->dev;
    if (dev->problem[0]) {
        error_set(err, ERROR_UNAVAILABLE, "%s", dev->problem);
        return RUNNER_REFUSED;
    }
    const runner_status status = start_runner(ex, err);
    if (status != RUNNER_REPLIED)
        return status;
    cJSON *request = runner_request("open");
    json_set_string(request, "kind", dev->kind);
    if (dev->uuid[0])
        json_set_string(request, "uuid", dev->uuid);
    if (dev->memory_limit_bytes > 0)
        json_set_integer(request, "memory_limit_bytes", dev->memory_limit_bytes);
    if (ex->profiling)
        json_set_string(request, "use", "profiling");
    runner_send(ex->current, request);
    cJSON_Delete(request);
    return status;
}

static runner_status finish_opening(executor *ex, kb_error *err)
{
    cJSON *reply = NULL;
    runner_status status = runner_receive(ex->current, OPEN_TIMEOUT_S, &reply, err);
    if (status == RUNNER_REPLIED && device_transport_of(ex->dev)->allocates &&
        !take_pools_device(ex, json_get(reply, "device"), err))
        status = RUNNER_REFUSED;
    if (status != RUNNER_REPLIED)
        stop_runner(ex);
    cJSON_Delete(ex->software);
    ex->software = json_copy(json_get(reply, "software"));
    cJSON_Delete(reply);
    return status;
}

static runner_status open_device(executor *ex, kb_error *err)
{
    const runner_status status = begin_opening(ex, err);
    return status == RUNNER_REPLIED ? finish_opening(ex, err) : status;
}

cJSON *executor_probe(executor *ex, kb_error *err)
{
    const device_transport *transport = device_transport_of(ex->dev);
    if (transport->probe && !ex->dev->problem[0]
            ? !transport->probe(ex->dev->remote, err)
            : !ex->current && open_device(ex, err) != RUNNER_REPLIED)
        return NULL;
    return ex->software ? json_copy(ex->software) : cJSON_CreateObject();
}

/* Limits only add to a result, so cases go on without them where they cannot be measured. */
static runner_status calibrate(executor *ex, kb_error *err)
{
    cJSON *reply = NULL;
    const runner_status status =
        call(ex, runner_request("calibrate"), CALIBRATE_TIMEOUT_S, &reply, err);
    ex->limits = json_copy(json_get(reply, "limits"));
    cJSON_Delete(reply);
    if (status == RUNNER_INTERRUPTED)
        return status;
    ex->calibration_tried = true;
    if (status == RUNNER_REPLIED)
        return status;
    note(ex, "the device's limits could not be measured", err->message);
    return open_device(ex, err);
}

static runner_status ensure_runner(executor *ex, kb_error *err)
{
    /* What happened to a runner between two cases is not the next one's fault. */
    if (ex->current && !runner_is_ready(ex->current))
        stop_runner(ex);
    /* Python starts for the first peer, and then stays: it hosts C impls as well. */
    if (ex->current && ex->peers && !runner_hosts_python(ex->current))
        stop_runner(ex);
    const runner_status status = ex->current ? RUNNER_REPLIED : open_device(ex, err);
    if (status != RUNNER_REPLIED || ex->limits || ex->calibration_tried)
        return status;
    return calibrate(ex, err);
}

static cJSON *prepare_request(const executor *ex, const cJSON *definition)
{
    static const char *const keys[] = {"operator", "impl", "params", "settings"};
    cJSON *request = runner_request("prepare");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_set(request, keys[i], json_copy(json_get(definition, keys[i])));
    if (ex->limits)
        json_set(request, "limits", json_copy(ex->limits));
    char *peers = ex->peers ? remote_lib_path(ex->dev->remote, ex->peers) : NULL;
    if (peers)
        json_set_string(request, "peers", peers);
    free(peers);
    return request;
}

static bool is_complete(const cJSON *measured)
{
    const char *status = json_string(measured, "status");
    const double median_ns = json_number(measured, "median_ns", -1);
    if (text_equal(status, "measured"))
        return json_string(measured, "verdict") && median_ns >= 0 && isfinite(median_ns);
    return (text_equal(status, "skipped") || text_equal(status, "error")) &&
           json_string(measured, "reason");
}

typedef enum { RETRY_NONE = 0, RETRY_SAME = 1, RETRY_NO_GRAPH = 2 } retry_kind;

typedef struct {
    executor_status status;
    cJSON *result;
    retry_kind retry;
} attempt;

static attempt cancelled(const executor *ex, const cJSON *definition)
{
    return (attempt){.status = EXECUTOR_INTERRUPTED,
                     .result =
                         result_skipped(definition, ex->dev, "cancelled", "the run was cancelled")};
}

static attempt take_outcome(executor *ex, const cJSON *definition, const cJSON *outcome)
{
    const cJSON *measured = json_get(outcome, "result");
    if (!is_complete(measured)) {
        stop_runner(ex);
        return (attempt){.result = result_error(definition, ex->dev, "crash",
                                                "the runner broke the protocol with a reply that "
                                                "has no complete result")};
    }
    attempt made = {.result = result_new(definition, ex->dev)};
    for (const cJSON *field = measured->child; field; field = field->next) {
        if (!json_get(made.result, field->string))
            json_set(made.result, field->string, json_copy(field));
    }
    const char *retry = json_string(outcome, "retry");
    if (retry)
        made.retry = text_equal(retry, "no_graph") ? RETRY_NO_GRAPH : RETRY_SAME;
    if (retry || json_bool(outcome, "restart", false))
        stop_runner(ex);
    return made;
}

static attempt prepare_and_measure(executor *ex, const cJSON *definition)
{
    kb_error fault;
    cJSON *reply = NULL;
    const char *step = "preparing", *limit = "prepare_timeout_s";
    runner_status status =
        call(ex, prepare_request(ex, definition),
             json_number(definition, limit, CASE_DEFAULT_PREPARE_TIMEOUT_S), &reply, &fault);
    if (json_bool(reply, "ready", false)) {
        cJSON_Delete(reply);
        step = "measuring";
        limit = "timeout_s";
        status = call(ex, runner_request("measure"),
                      json_number(definition, limit, CASE_DEFAULT_TIMEOUT_S), &reply, &fault);
    }
    if (status == RUNNER_REPLIED) {
        const attempt made = take_outcome(ex, definition, reply);
        cJSON_Delete(reply);
        return made;
    }
    if (status == RUNNER_INTERRUPTED)
        return cancelled(ex, definition);
    const char *reason = status == RUNNER_REFUSED ? "exception" : "crash";
    if (status == RUNNER_TIMED_OUT) {
        reason = "timeout";
        error_prefix(&fault, "%s took longer than %s", step, limit);
    } else {
        error_prefix(&fault, "while %s", step);
    }
    return (attempt){.result = result_error(definition, ex->dev, reason, fault.message)};
}

static void look_for_peer(executor *ex, const cJSON *definition)
{
    free(ex->peers);
    ex->peers = peers_file(json_string(definition, "operator"), json_string(definition, "impl"),
                           ex->dev->kind);
}

static bool needs_no_runner(const executor *ex, const cJSON *definition)
{
    return json_string(definition, "unsupported") && !ex->peers;
}

void executor_open_both(executor *own, executor *other, const cJSON *definition)
{
    look_for_peer(own, definition);
    if (other->current || own->interrupted || needs_no_runner(own, definition))
        return;
    look_for_peer(other, definition);
    kb_error ignored;
    const bool own_is_new = !own->current;
    if (own_is_new && begin_opening(own, &ignored) != RUNNER_REPLIED)
        return;
    const bool other_began = begin_opening(other, &ignored) == RUNNER_REPLIED;
    if (own_is_new)
        finish_opening(own, &ignored);
    if (other_began)
        finish_opening(other, &ignored);
}

/* After a peer's runner has refused: it may be the device that cannot be had, and not Python. */
static bool opens_without_python(executor *ex)
{
    char *peers = ex->peers;
    kb_error ignored;
    ex->peers = NULL;
    const runner_status status = open_device(ex, &ignored);
    ex->peers = peers;
    return status != RUNNER_REFUSED;
}

/* The device may be fine: only a peer needs Python. */
static attempt peer_without_python(const executor *ex, const cJSON *definition,
                                   runner_status status, kb_error *fault)
{
    error_prefix(fault, "a peer needs Python, and the runner did not start in %s",
                 runner_python(ex->code));
    const char *reason = status == RUNNER_ABSENT ? "unsupported" : "machine";
    return (attempt){.result = result_skipped(definition, ex->dev, reason, fault->message)};
}

static attempt try_case(executor *ex, const cJSON *definition, kb_error *err)
{
    if (ex->interrupted)
        return cancelled(ex, definition);
    if (needs_no_runner(ex, definition))
        return (attempt){.result = result_skipped(definition, ex->dev, "unsupported",
                                                  json_string(definition, "unsupported"))};
    const runner_status status = ensure_runner(ex, err);
    if (status == RUNNER_REPLIED)
        return prepare_and_measure(ex, definition);
    if (status == RUNNER_INTERRUPTED)
        return cancelled(ex, definition);
    if (ex->peers && !ex->dev->problem[0] && !runner_needs_python(ex->code) &&
        (status != RUNNER_REFUSED || opens_without_python(ex)))
        return peer_without_python(ex, definition, status, err);
    error_prefix(err, "cannot open the device \"%s\"", ex->dev->id);
    return (attempt){.status = EXECUTOR_NO_DEVICE,
                     .result = result_skipped(definition, ex->dev, "machine", err->message)};
}

executor_status executor_run(executor *ex, const cJSON *definition, cJSON **result, kb_error *err)
{
    cJSON *wanted = json_copy(definition);
    char *fallback = NULL;
    look_for_peer(ex, definition);
    attempt made = try_case(ex, wanted, err);
    /* Each kind of retry is granted once. */
    for (unsigned granted = 0; made.retry & ~granted;) {
        granted |= made.retry;
        const char *cause = json_string(made.result, "message");
        if (made.retry == RETRY_NO_GRAPH) {
            json_set_bool(json_object_at(wanted, "settings"), "graph", false);
            free(fallback);
            fallback = text_format("timed as plain launches: %s", cause ? cause : "capture failed");
            fallback[strcspn(fallback, "\n")] = '\0'; /* A traceback is for the log. */
        }
        note(ex, made.retry == RETRY_NO_GRAPH ? "trying again without a graph" : "trying again",
             cause);
        cJSON_Delete(made.result);
        made = try_case(ex, wanted, err);
    }
    if (fallback && made.status == EXECUTOR_DONE)
        result_add_flag(made.result, "graph_fallback", fallback);
    free(fallback);
    cJSON_Delete(wanted);
    *result = made.result;
    return made.status;
}

static bool prepare_and_profile(executor *ex, const cJSON *definition, kb_error *err)
{
    cJSON *reply = NULL;
    runner_status status =
        call(ex, prepare_request(ex, definition), PROFILE_TIMEOUT_S, &reply, err);
    if (json_bool(reply, "ready", false)) {
        cJSON_Delete(reply);
        status = call(ex, runner_request("profile"), PROFILE_TIMEOUT_S, &reply, err);
    }
    const bool launched = json_bool(reply, "launched", false);
    const char *cause = json_string(json_get(reply, "result"), "message");
    if (status == RUNNER_REPLIED && !launched)
        error_set(err, ERROR_UNAVAILABLE, "%s", cause ? cause : "the case was not launched");
    if (status == RUNNER_REPLIED)
        runner_await_end(ex->current, PROFILE_TIMEOUT_S);
    cJSON_Delete(reply);
    return launched;
}

bool executor_profile(executor *ex, const cJSON *definition, kb_error *err)
{
    stop_runner(ex);
    look_for_peer(ex, definition);
    ex->profiling = true;
    const bool launched =
        open_device(ex, err) == RUNNER_REPLIED && prepare_and_profile(ex, definition, err);
    ex->profiling = false;
    stop_runner(ex);
    return launched;
}
