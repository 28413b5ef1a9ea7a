#include "exec/executor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/alloc.h"
#include "exec/inspection.h"
#include "exec/result.h"
#include "exec/runner/peers.h"
#include "exec/runner/protocol.h"
#include "exec/runner_pool.h"
#include "util/mask.h"

enum { PROFILE_TIMEOUT_S = 3600 };

struct executor {
    runner_pool pool;
    cJSON *limits;
    char limits_place[96];  /* the pool's `place` when they were measured */
    bool calibration_tried; /* in this job */
    const char *peers;      /* the file with the current case's impl, if that is a peer */
};

executor *executor_new(const device_info *dev, runner_log_fn *log, void *log_context)
{
    executor *ex = alloc_zeroed(1, sizeof *ex);
    runner_pool_init(&ex->pool, dev, log, log_context);
    return ex;
}

void executor_release_both(executor *one, executor *other)
{
    runner_hang_up(other->pool.current);
    executor_release(one);
    executor_release(other);
}

void executor_release(executor *ex)
{
    runner_pool_stop_both(&ex->pool);
    ex->calibration_tried = false;
    ex->pool.gpu_uuid[0] = '\0';
}

const char *executor_gpu_uuid(const executor *ex)
{
    return ex->pool.gpu_uuid;
}

void executor_set_code(executor *ex, const runner_code *code)
{
    runner_pool_set_code(&ex->pool, code);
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
    runner_pool_destroy(&ex->pool);
    cJSON_Delete(ex->limits);
    free(ex);
}

void executor_interrupt(executor *ex)
{
    ex->pool.interrupted = true;
    eventfd_write(ex->pool.watch.interrupt_fd, 1);
}

void executor_resume(executor *ex)
{
    ex->pool.interrupted = false;
    eventfd_read(ex->pool.watch.interrupt_fd, &(eventfd_t){0});
}

int executor_runners_alive(const executor *ex)
{
    return ex->pool.runners_alive;
}

static void note(const executor *ex, const char *what, const char *cause)
{
    child_watch_note(&ex->pool.watch, "%s: %s", what, cause ? cause : "no cause was given");
}

cJSON *executor_probe(executor *ex, kb_error *err)
{
    const device_transport *transport = device_transport_of(ex->pool.dev);
    if (transport->probe && !ex->pool.dev->problem[0]
            ? !transport->probe(ex->pool.dev->remote, err)
            : !ex->pool.current && runner_pool_open(&ex->pool, err) != RUNNER_REPLIED)
        return NULL;
    return ex->pool.software ? json_copy(ex->pool.software) : cJSON_CreateObject();
}

/* The device's limits are optional in a result, so cases still run if calibration fails. */
static runner_status calibrate(executor *ex, kb_error *err)
{
    const runner_status status = runner_pool_stop_if_failed(
        &ex->pool, protocol_calibrate(ex->pool.current, &ex->limits, err));
    if (status == RUNNER_INTERRUPTED)
        return status;
    ex->calibration_tried = true;
    if (status == RUNNER_REPLIED)
        return status;
    note(ex, "the device's limits could not be measured", err->message);
    return runner_pool_open(&ex->pool, err);
}

/* Each allocation may be on another GPU, whose limits must be measured anew. */
static void drop_limits_of_other_gpu(executor *ex)
{
    if (text_equal(ex->pool.place, ex->limits_place))
        return;
    cJSON_Delete(ex->limits);
    ex->limits = NULL;
    text_copy(ex->limits_place, sizeof ex->limits_place, ex->pool.place);
}

static runner_status ensure_runner(executor *ex, const bench_case *wanted, kb_error *err)
{
    const runner_status status = runner_pool_ensure_open(&ex->pool, err);
    drop_limits_of_other_gpu(ex);
    if (status != RUNNER_REPLIED || ex->limits || ex->calibration_tried || wanted->is_probe)
        return status;
    return calibrate(ex, err);
}

static runner_status prepare(executor *ex, const bench_case *wanted, double timeout_s,
                             case_reply *reply, kb_error *err)
{
    char *peers = ex->peers ? remote_lib_path(ex->pool.dev->remote, ex->peers) : NULL;
    const runner_status status =
        protocol_prepare(ex->pool.current, wanted, ex->limits, peers, timeout_s, reply, err);
    free(peers);
    return status;
}

typedef struct {
    executor_status status;
    cJSON *result;
    retry_kind retry;
} attempt;

static attempt cancelled(const executor *ex, const bench_case *wanted)
{
    return (attempt){.status = EXECUTOR_INTERRUPTED,
                     .result = result_cancelled(wanted, ex->pool.dev)};
}

static attempt unmeasured(const executor *ex, const bench_case *wanted, result_reason reason,
                          const char *message)
{
    return (attempt){.result = result_unmeasured(wanted, ex->pool.dev, reason, message)};
}

static attempt take_result(executor *ex, const bench_case *wanted, const case_reply *reply)
{
    if (!reply->is_complete || reply->restart)
        runner_pool_stop_current(&ex->pool);
    if (!reply->is_complete)
        return unmeasured(ex, wanted, REASON_CRASH,
                          "the runner broke the protocol with a reply that has no complete result");
    cJSON *result = result_new(wanted, ex->pool.dev);
    /* The runner cannot change which case the result belongs to. */
    for (const cJSON *field = reply->result->child; field; field = field->next) {
        if (!json_get(result, field->string))
            json_set(result, field->string, json_copy(field));
    }
    return (attempt){.result = result, .retry = reply->retry};
}

static attempt ask_runner(executor *ex, const bench_case *wanted, int64_t *seed)
{
    kb_error fault;
    case_reply reply = {0};
    const char *step = "preparing", *limit = "prepare_timeout_s";
    runner_status status = prepare(ex, wanted, wanted->prepare_timeout_s, &reply, &fault);
    if (reply.ready) {
        *seed = reply.seed;
        step = wanted->is_probe ? "checking" : "measuring";
        limit = "timeout_s";
        status = (wanted->is_probe ? protocol_check : protocol_measure)(
            ex->pool.current, wanted->timeout_s, &reply, &fault);
    }
    if (runner_pool_stop_if_failed(&ex->pool, status) == RUNNER_REPLIED) {
        const attempt made = take_result(ex, wanted, &reply);
        cJSON_Delete(reply.json);
        return made;
    }
    if (status == RUNNER_INTERRUPTED)
        return cancelled(ex, wanted);
    result_reason reason = status == RUNNER_REFUSED ? REASON_EXCEPTION : REASON_CRASH;
    if (status == RUNNER_TIMED_OUT) {
        reason = REASON_TIMEOUT;
        error_prefix(&fault, "%s took longer than %s", step, limit);
    } else {
        error_prefix(&fault, "while %s", step);
    }
    return unmeasured(ex, wanted, reason, fault.message);
}

/* The seed is known before the first launch, so that a crash can be replayed too. */
static attempt prepare_and_measure(executor *ex, const bench_case *wanted)
{
    int64_t seed = -1;
    const attempt made = ask_runner(ex, wanted, &seed);
    if (seed >= 0)
        json_set_integer(made.result, "seed", seed);
    return made;
}

static void choose_runner(executor *ex, const bench_case *wanted)
{
    ex->peers = peers_file(wanted->operator_name, wanted->impl, ex->pool.dev->kind);
    runner_pool_choose(&ex->pool, wanted->plugins, ex->peers != NULL);
}

static bool needs_no_runner(const executor *ex, const bench_case *wanted)
{
    return wanted->unsupported && !ex->peers;
}

/* A runner calibrates before its first case in any event. Doing it now keeps that load from coming
 * between the two sides of the first attempt. A failure shows again in the case. */
static void warm_up(executor *ex)
{
    if (!ex->pool.current)
        return;
    drop_limits_of_other_gpu(ex);
    cJSON *limits = NULL;
    runner_pool_stop_if_failed(&ex->pool,
                               protocol_calibrate(ex->pool.current, &limits, &(kb_error){0}));
    if (ex->limits)
        cJSON_Delete(limits);
    else
        ex->limits = limits;
}

void executor_open_both(executor *own, executor *other, const bench_case *wanted)
{
    choose_runner(own, wanted);
    /* The other side's plug-ins may have other indices. */
    if (wanted->plugins || own->pool.interrupted || needs_no_runner(own, wanted))
        return;
    choose_runner(other, wanted);
    if (other->pool.current)
        return;
    const bool own_is_new = !own->pool.current;
    runner_pool_open_both(&own->pool, &other->pool);
    if (own_is_new)
        warm_up(own);
    warm_up(other);
}

/* The device may be fine: only a peer needs Python. */
static attempt peer_without_python(const executor *ex, const bench_case *wanted,
                                   runner_status status, kb_error *fault)
{
    error_prefix(fault, "a peer needs Python, and the runner did not start in %s",
                 runner_python(ex->pool.code));
    return unmeasured(ex, wanted, status == RUNNER_ABSENT ? REASON_UNSUPPORTED : REASON_MACHINE,
                      fault->message);
}

static attempt try_beside_parked(executor *ex, const bench_case *wanted, kb_error *err)
{
    if (ex->pool.interrupted)
        return cancelled(ex, wanted);
    if (needs_no_runner(ex, wanted))
        return unmeasured(ex, wanted, REASON_UNSUPPORTED, wanted->unsupported);
    ex->pool.plugins_refused = false;
    const runner_status status = ensure_runner(ex, wanted, err);
    if (status == RUNNER_REPLIED)
        return prepare_and_measure(ex, wanted);
    if (status == RUNNER_INTERRUPTED)
        return cancelled(ex, wanted);
    if (ex->pool.for_baseline && ex->pool.plugins_refused) {
        error_prefix(err, "a baseline or a reference is loaded without the other impls' plug-ins");
        return unmeasured(ex, wanted, REASON_EXCEPTION, err->message);
    }
    if (ex->peers && !ex->pool.dev->problem[0] && !runner_needs_python(ex->pool.code) &&
        (status != RUNNER_REFUSED || runner_pool_opens_without_python(&ex->pool)))
        return peer_without_python(ex, wanted, status, err);
    error_prefix(err, "cannot open the device \"%s\"", ex->pool.dev->id);
    return (attempt){.status = EXECUTOR_NO_DEVICE,
                     .result =
                         result_unmeasured(wanted, ex->pool.dev, REASON_MACHINE, err->message)};
}

/* A parked runner holds some memory and, on a GPU in exclusive mode, the only context. */
static attempt try_case(executor *ex, const bench_case *wanted, kb_error *err)
{
    const attempt made = try_beside_parked(ex, wanted, err);
    const result_reason reason = result_read(made.result).outcome.reason;
    if (!ex->pool.parked || (reason != REASON_MACHINE && reason != REASON_MEMORY))
        return made;
    cJSON_Delete(made.result);
    runner_pool_stop_both(&ex->pool);
    return try_beside_parked(ex, wanted, err);
}

executor_status executor_run(executor *ex, const bench_case *wanted, cJSON **result, kb_error *err)
{
    bench_case retried = *wanted;
    cJSON *without_graph = NULL;
    char *fallback = NULL;
    choose_runner(ex, wanted);
    attempt made = try_case(ex, wanted, err);
    /* Each kind of retry is granted once. */
    for (unsigned granted = 0; made.retry & ~granted;) {
        granted |= made.retry;
        const char *cause = result_read(made.result).message;
        if (made.retry == RETRY_NO_GRAPH) {
            without_graph = json_copy(wanted->detail);
            json_set_bool(json_object_at(without_graph, "settings"), "graph", false);
            retried = case_read(without_graph);
            fallback = text_format("timed as plain launches: %s", cause ? cause : "capture failed");
            fallback[strcspn(fallback, "\n")] = '\0'; /* A traceback is for the log. */
        }
        note(ex, made.retry == RETRY_NO_GRAPH ? "trying again without a graph" : "trying again",
             cause);
        cJSON_Delete(made.result);
        made = try_case(ex, &retried, err);
    }
    if (fallback && made.status == EXECUTOR_DONE)
        result_add_flag(made.result, "graph_fallback", fallback);
    free(fallback);
    cJSON_Delete(without_graph);
    disassembly kernels = {0};
    if (wanted->counters && executor_inspect(ex, wanted, made.result, NULL, &kernels)) {
        runner_pool_stop_current(&ex->pool);
        disassembly_finish(&kernels, ex->pool.code, &ex->pool.watch);
    }
    *result = made.result;
    return made.status;
}

bool executor_inspect(executor *ex, const bench_case *wanted, cJSON *result, const cJSON *other,
                      disassembly *kernels)
{
    if (!json_get(result, "kernels") || json_get(result, "counters") || ex->pool.interrupted)
        return false;
    kb_error err;
    case_reply reply = {0};
    choose_runner(ex, wanted);
    runner_pool_stop_parked(&ex->pool); /* It may hold the counters. */
    runner_status status = ensure_runner(ex, wanted, &err);
    if (status == RUNNER_REPLIED)
        status = prepare(ex, wanted, wanted->prepare_timeout_s, &reply, &err);
    if (reply.ready)
        status = protocol_inspect(ex->pool.current, wanted->timeout_s, &reply, &err);
    if (status != RUNNER_REPLIED || reply.restart)
        runner_pool_stop_current(&ex->pool);
    if (status == RUNNER_REPLIED)
        inspection_merge(result, reply.result, other, kernels);
    else if (status != RUNNER_INTERRUPTED)
        json_set_string(result, "counters_error", err.message);
    if (json_string(result, "counters_error")) {
        char *masked = mask_text(text_dup(json_string(result, "counters_error")));
        json_set_string(result, "counters_error", masked);
        free(masked);
    }
    cJSON_Delete(reply.json);
    return status != RUNNER_INTERRUPTED;
}

bool executor_try_counters(executor *ex, kb_error *err)
{
    if (!ex->pool.current)
        return error_set(err, ERROR_UNAVAILABLE, "counters are not tried without an allocation");
    case_reply reply = {0};
    const runner_status status =
        protocol_inspect(ex->pool.current, CASE_DEFAULT_TIMEOUT_S, &reply, err);
    const char *refusal = json_string(reply.result, "counters_error");
    const bool ok =
        status == RUNNER_REPLIED && (!refusal || error_set(err, ERROR_UNAVAILABLE, "%s", refusal));
    cJSON_Delete(reply.json);
    runner_pool_stop_current(&ex->pool);
    return ok;
}

static bool prepare_and_profile(executor *ex, const bench_case *wanted, kb_error *err)
{
    case_reply reply = {0};
    runner_status status = prepare(ex, wanted, PROFILE_TIMEOUT_S, &reply, err);
    if (reply.ready)
        status = protocol_profile(ex->pool.current, PROFILE_TIMEOUT_S, &reply, err);
    if (status == RUNNER_REPLIED && !reply.launched)
        error_set(err, ERROR_UNAVAILABLE, "%s",
                  reply.message ? reply.message : "the case was not launched");
    if (status == RUNNER_REPLIED)
        runner_await_end(ex->pool.current, PROFILE_TIMEOUT_S);
    cJSON_Delete(reply.json);
    return reply.launched;
}

bool executor_profile(executor *ex, const bench_case *wanted, kb_error *err)
{
    runner_pool_stop_both(&ex->pool);
    choose_runner(ex, wanted);
    ex->pool.profiling = true;
    const bool launched =
        runner_pool_open(&ex->pool, err) == RUNNER_REPLIED && prepare_and_profile(ex, wanted, err);
    ex->pool.profiling = false;
    runner_pool_stop_current(&ex->pool);
    return launched;
}
