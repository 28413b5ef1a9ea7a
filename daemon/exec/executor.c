#include "exec/executor.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/machine.h"
#include "exec/inspection.h"
#include "exec/result.h"
#include "exec/runner/peers.h"
#include "exec/runner/protocol.h"
#include "util/mask.h"

enum { PROFILE_TIMEOUT_S = 3600 };
/* Spare runners are started ahead of time. These and the current runner cover the five or six
 * attempts that confirm a change. */
enum { MAX_SPARES = 5 };
/* An idle runner's memory, until one reports its own. With PyTorch for CUDA and Triton it is 0.6
 * GB. */
enum { ASSUMED_IDLE_BYTES = 1 << 30 };

struct executor {
    const device_info *dev;
    child_watch watch;
    const runner_code *code;
    /* A baseline has its own runner, so that other impls' code cannot affect it. Cases alternate
     * between the two runners, and the idle one is parked here. */
    runner *current, *parked;
    bool for_baseline, plugins_refused; /* of `current` */
    cJSON *baseline_plugins;
    bool is_starting; /* `current` has yet to answer its hello */
    /* Runners for later attempts, which have loaded their plug-ins and have not opened the device.
     */
    runner *spares[MAX_SPARES];
    size_t spare_count;
    bool has_greeted;   /* a runner of this code has, and said the next */
    int64_t idle_bytes; /* as from protocol_receive_hello() */
    cJSON *limits, *software;
    char gpu_uuid[96], limits_place[96];
    bool calibration_tried; /* in this job */
    bool profiling;
    const char *peers; /* the file with the current case's impl, if that is a peer */
    atomic_bool interrupted;
    atomic_int runners_alive;
};

executor *executor_new(const device_info *dev, runner_log_fn *log, void *log_context)
{
    executor *ex = alloc_zeroed(1, sizeof *ex);
    ex->dev = dev;
    ex->watch = (child_watch){eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), log, log_context};
    return ex;
}

static void stop_runner(executor *ex)
{
    runner_stop(ex->current);
    ex->current = NULL;
    ex->runners_alive = ex->parked != NULL;
}

static void stop_both_runners(executor *ex)
{
    runner_stop(ex->parked);
    ex->parked = NULL;
    stop_runner(ex);
}

static void stop_spares(executor *ex)
{
    for (size_t i = 0; i < ex->spare_count; i++)
        runner_hang_up(ex->spares[i]);
    while (ex->spare_count > 0)
        runner_stop(ex->spares[--ex->spare_count]);
}

void executor_release_both(executor *one, executor *other)
{
    runner_hang_up(other->current);
    executor_release(one);
    executor_release(other);
}

void executor_release(executor *ex)
{
    stop_both_runners(ex);
    ex->calibration_tried = false;
    ex->gpu_uuid[0] = '\0';
}

const char *executor_gpu_uuid(const executor *ex)
{
    return ex->gpu_uuid;
}

void executor_set_code(executor *ex, const runner_code *code)
{
    stop_both_runners(ex);
    stop_spares(ex);
    ex->has_greeted = false;
    ex->idle_bytes = ASSUMED_IDLE_BYTES;
    ex->code = code;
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
    executor_set_code(ex, NULL);
    cJSON_Delete(ex->baseline_plugins);
    cJSON_Delete(ex->limits);
    cJSON_Delete(ex->software);
    close(ex->watch.interrupt_fd);
    free(ex);
}

void executor_interrupt(executor *ex)
{
    ex->interrupted = true;
    eventfd_write(ex->watch.interrupt_fd, 1);
}

void executor_resume(executor *ex)
{
    ex->interrupted = false;
    eventfd_read(ex->watch.interrupt_fd, &(eventfd_t){0});
}

int executor_runners_alive(const executor *ex)
{
    return ex->runners_alive;
}

static void note(const executor *ex, const char *what, const char *cause)
{
    child_watch_note(&ex->watch, "%s: %s", what, cause ? cause : "no cause was given");
}

/* After any failed request, the next case gets a fresh process. */
static runner_status stop_if_failed(executor *ex, runner_status status)
{
    if (status != RUNNER_REPLIED)
        stop_runner(ex);
    return status;
}

static runner *launch(const executor *ex, kb_error *err)
{
    const device_info *dev = ex->dev;
    char *visible = text_format("CUDA_VISIBLE_DEVICES=%s", dev->uuid);
    const char *const env[] = {dev->uuid[0] ? visible : NULL, NULL};
    const runner_options options = {.launcher = dev->launcher,
                                    .remote = dev->remote,
                                    .env = env,
                                    .watch = ex->watch,
                                    .code = ex->code,
                                    .python = ex->peers != NULL,
                                    .profiled = ex->profiling};
    runner *r = runner_start(&options, err);
    free(visible);
    if (r)
        protocol_send_hello(r, ex->code, ex->for_baseline ? ex->baseline_plugins : NULL);
    return r;
}

static runner *take_spare(executor *ex)
{
    while (ex->spare_count > 0) {
        runner *spare = ex->spares[--ex->spare_count];
        if (runner_is_ready(spare))
            return spare;
        runner_stop(spare);
    }
    return NULL;
}

static runner_status begin_starting(executor *ex, kb_error *err)
{
    const device_info *dev = ex->dev;
    if (dev->problem[0]) {
        error_set(err, ERROR_UNAVAILABLE, "%s", dev->problem);
        return RUNNER_REFUSED;
    }
    if (!remote_acquire(dev->remote, NULL, &ex->watch, err))
        return ex->interrupted ? RUNNER_INTERRUPTED : RUNNER_CRASHED;
    ex->runners_alive = 1 + (ex->parked != NULL);
    ex->current = ex->for_baseline ? NULL : take_spare(ex);
    ex->is_starting = !ex->current;
    if (ex->is_starting)
        ex->current = launch(ex, err);
    return stop_if_failed(ex, ex->current ? RUNNER_REPLIED : RUNNER_ABSENT);
}

/* Each allocation may be on another GPU, whose limits must be measured anew. */
static void note_allocated_device(executor *ex, const char *uuid)
{
    const char *place = uuid ? uuid : remote_report(ex->dev->remote)->node;
    text_copy(ex->gpu_uuid, sizeof ex->gpu_uuid, uuid ? uuid : "");
    if (!text_equal(place, ex->limits_place)) {
        cJSON_Delete(ex->limits);
        ex->limits = NULL;
        text_copy(ex->limits_place, sizeof ex->limits_place, place);
    }
}

static runner_status begin_opening(executor *ex, kb_error *err)
{
    int64_t idle_bytes = 0;
    const runner_status status =
        ex->is_starting ? protocol_receive_hello(ex->current, &idle_bytes, err) : RUNNER_REPLIED;
    if (ex->is_starting && !ex->for_baseline) {
        ex->has_greeted = true;
        ex->idle_bytes = idle_bytes;
    }
    ex->plugins_refused = status == RUNNER_REFUSED;
    if (status == RUNNER_REPLIED)
        protocol_send_open(ex->current, ex->dev, ex->profiling);
    return stop_if_failed(ex, status);
}

static runner_status finish_opening(executor *ex, kb_error *err)
{
    open_reply opened;
    runner_status status = protocol_receive_open(ex->current, &opened, err);
    if (status == RUNNER_REPLIED && device_transport_of(ex->dev)->allocates)
        note_allocated_device(ex, opened.uuid);
    if (!remote_check_model(ex->dev->remote, opened.model, err))
        status = RUNNER_REFUSED;
    cJSON_Delete(ex->software);
    ex->software = json_copy(opened.software);
    cJSON_Delete(opened.json);
    return stop_if_failed(ex, status);
}

static runner_status open_device(executor *ex, kb_error *err)
{
    runner_status status = begin_starting(ex, err);
    if (status == RUNNER_REPLIED)
        status = begin_opening(ex, err);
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

/* The device's limits are optional in a result, so cases still run if calibration fails. */
static runner_status calibrate(executor *ex, kb_error *err)
{
    const runner_status status =
        stop_if_failed(ex, protocol_calibrate(ex->current, &ex->limits, err));
    if (status == RUNNER_INTERRUPTED)
        return status;
    ex->calibration_tried = true;
    if (status == RUNNER_REPLIED)
        return status;
    note(ex, "the device's limits could not be measured", err->message);
    return open_device(ex, err);
}

static runner_status ensure_runner(executor *ex, const bench_case *wanted, kb_error *err)
{
    /* A runner that died between two cases must not fail the next case. */
    if (ex->current && !runner_is_ready(ex->current))
        stop_runner(ex);
    /* The first peer switches to a Python runner, which stays because it hosts C impls too. */
    if (ex->current && ex->peers && !runner_hosts_python(ex->current))
        stop_runner(ex);
    const runner_status status = ex->current ? RUNNER_REPLIED : open_device(ex, err);
    if (status != RUNNER_REPLIED || ex->limits || ex->calibration_tried || wanted->is_probe)
        return status;
    return calibrate(ex, err);
}

static runner_status prepare(executor *ex, const bench_case *wanted, double timeout_s,
                             case_reply *reply, kb_error *err)
{
    char *peers = ex->peers ? remote_lib_path(ex->dev->remote, ex->peers) : NULL;
    const runner_status status =
        protocol_prepare(ex->current, wanted, ex->limits, peers, timeout_s, reply, err);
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
    return (attempt){.status = EXECUTOR_INTERRUPTED, .result = result_cancelled(wanted, ex->dev)};
}

static attempt unmeasured(const executor *ex, const bench_case *wanted, result_reason reason,
                          const char *message)
{
    return (attempt){.result = result_unmeasured(wanted, ex->dev, reason, message)};
}

static attempt take_result(executor *ex, const bench_case *wanted, const case_reply *reply)
{
    if (!reply->is_complete || reply->restart)
        stop_runner(ex);
    if (!reply->is_complete)
        return unmeasured(ex, wanted, REASON_CRASH,
                          "the runner broke the protocol with a reply that has no complete result");
    cJSON *result = result_new(wanted, ex->dev);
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
            ex->current, wanted->timeout_s, &reply, &fault);
    }
    if (stop_if_failed(ex, status) == RUNNER_REPLIED) {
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
    ex->peers = peers_file(wanted->operator_name, wanted->impl, ex->dev->kind);
    if (ex->for_baseline != (wanted->plugins != NULL)) {
        runner *const last = ex->current;
        ex->current = ex->parked;
        ex->parked = last;
        ex->for_baseline = !ex->for_baseline;
    }
    if (wanted->plugins && !cJSON_Compare(wanted->plugins, ex->baseline_plugins, true)) {
        stop_runner(ex);
        cJSON_Delete(ex->baseline_plugins);
        ex->baseline_plugins = json_copy(wanted->plugins);
    }
}

static bool needs_no_runner(const executor *ex, const bench_case *wanted)
{
    return wanted->unsupported && !ex->peers;
}

/* Not behind a launcher, which may allow only one process at a time, as a container with a fixed
 * name does. */
static bool can_have_spares(const executor *ex)
{
    return ex->is_starting && ex->idle_bytes > 0 && runner_needs_python(ex->code) &&
           !remote_can_be_lost(ex->dev->remote) && !(ex->dev->launcher && ex->dev->launcher[0]) &&
           !(ex->code->launcher && ex->code->launcher[0]);
}

/* Starts as many spares as the CPUs can load in parallel, within a quarter of the free memory. It
 * starts one fewer before the first attempt, which may be the only one and must not be delayed. */
static void launch_spares(executor *ex)
{
    if (!can_have_spares(ex))
        return;
    const int64_t by_cpus = machine_cpu_count() / 2 - !ex->has_greeted,
                  by_memory = machine_free_bytes() / (8 * ex->idle_bytes);
    for (int64_t i = 0; i < MAX_SPARES && i < by_cpus && i < by_memory; i++) {
        runner *spare = launch(ex, &(kb_error){0});
        if (spare)
            ex->spares[ex->spare_count++] = spare;
    }
}

/* No spare may still be loading when a case is measured. */
static void await_spares(executor *ex)
{
    size_t kept = 0;
    for (size_t i = 0; i < ex->spare_count; i++) {
        int64_t idle_bytes = 0;
        if (protocol_receive_hello(ex->spares[i], &idle_bytes, &(kb_error){0}) == RUNNER_REPLIED &&
            idle_bytes > 0)
            ex->spares[kept++] = ex->spares[i];
        else
            runner_stop(ex->spares[i]);
    }
    ex->spare_count = kept;
}

void executor_open_both(executor *own, executor *other, const bench_case *wanted)
{
    choose_runner(own, wanted);
    /* The other side's plug-ins may have other indices. */
    if (wanted->plugins || own->interrupted || needs_no_runner(own, wanted))
        return;
    choose_runner(other, wanted);
    if (other->current)
        return;
    kb_error ignored;
    executor *opening[2];
    size_t count = 0;
    if (!own->current) {
        if (begin_starting(own, &ignored) != RUNNER_REPLIED)
            return;
        opening[count++] = own;
    }
    if (begin_starting(other, &ignored) == RUNNER_REPLIED)
        opening[count++] = other;
    for (size_t i = 0; i < count; i++)
        launch_spares(opening[i]);
    for (size_t i = 0; i < count; i++)
        begin_opening(opening[i], &ignored);
    for (size_t i = 0; i < count; i++) {
        if (opening[i]->is_starting)
            await_spares(opening[i]);
        if (opening[i]->current)
            finish_opening(opening[i], &ignored);
    }
}

/* After a Python runner was refused the device: tells whether Python or the device is at fault. */
static bool opens_without_python(executor *ex)
{
    const char *peers = ex->peers;
    kb_error ignored;
    ex->peers = NULL;
    const runner_status status = open_device(ex, &ignored);
    ex->peers = peers;
    return status != RUNNER_REFUSED;
}

/* The device may be fine: only a peer needs Python. */
static attempt peer_without_python(const executor *ex, const bench_case *wanted,
                                   runner_status status, kb_error *fault)
{
    error_prefix(fault, "a peer needs Python, and the runner did not start in %s",
                 runner_python(ex->code));
    return unmeasured(ex, wanted, status == RUNNER_ABSENT ? REASON_UNSUPPORTED : REASON_MACHINE,
                      fault->message);
}

static attempt try_beside_parked(executor *ex, const bench_case *wanted, kb_error *err)
{
    if (ex->interrupted)
        return cancelled(ex, wanted);
    if (needs_no_runner(ex, wanted))
        return unmeasured(ex, wanted, REASON_UNSUPPORTED, wanted->unsupported);
    ex->plugins_refused = false;
    const runner_status status = ensure_runner(ex, wanted, err);
    if (status == RUNNER_REPLIED)
        return prepare_and_measure(ex, wanted);
    if (status == RUNNER_INTERRUPTED)
        return cancelled(ex, wanted);
    if (ex->for_baseline && ex->plugins_refused) {
        error_prefix(err, "a baseline or a reference is loaded without the other impls' plug-ins");
        return unmeasured(ex, wanted, REASON_EXCEPTION, err->message);
    }
    if (ex->peers && !ex->dev->problem[0] && !runner_needs_python(ex->code) &&
        (status != RUNNER_REFUSED || opens_without_python(ex)))
        return peer_without_python(ex, wanted, status, err);
    error_prefix(err, "cannot open the device \"%s\"", ex->dev->id);
    return (attempt){.status = EXECUTOR_NO_DEVICE,
                     .result = result_unmeasured(wanted, ex->dev, REASON_MACHINE, err->message)};
}

/* A parked runner holds some memory and, on a GPU in exclusive mode, the only context. */
static attempt try_case(executor *ex, const bench_case *wanted, kb_error *err)
{
    const attempt made = try_beside_parked(ex, wanted, err);
    const result_reason reason = result_read(made.result).outcome.reason;
    if (!ex->parked || (reason != REASON_MACHINE && reason != REASON_MEMORY))
        return made;
    cJSON_Delete(made.result);
    stop_both_runners(ex);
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
        stop_runner(ex);
        disassembly_finish(&kernels, ex->code, &ex->watch);
    }
    *result = made.result;
    return made.status;
}

bool executor_inspect(executor *ex, const bench_case *wanted, cJSON *result, const cJSON *other,
                      disassembly *kernels)
{
    if (!json_get(result, "kernels") || json_get(result, "counters") || ex->interrupted)
        return false;
    kb_error err;
    case_reply reply = {0};
    choose_runner(ex, wanted);
    runner_status status = ensure_runner(ex, wanted, &err);
    if (status == RUNNER_REPLIED)
        status = prepare(ex, wanted, wanted->prepare_timeout_s, &reply, &err);
    if (reply.ready)
        status = protocol_inspect(ex->current, wanted->timeout_s, &reply, &err);
    if (status != RUNNER_REPLIED || reply.restart)
        stop_runner(ex);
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
    if (!ex->current)
        return error_set(err, ERROR_UNAVAILABLE, "they are not tried without an allocation");
    case_reply reply = {0};
    const runner_status status = protocol_inspect(ex->current, CASE_DEFAULT_TIMEOUT_S, &reply, err);
    const char *refusal = json_string(reply.result, "counters_error");
    const bool ok =
        status == RUNNER_REPLIED && (!refusal || error_set(err, ERROR_UNAVAILABLE, "%s", refusal));
    cJSON_Delete(reply.json);
    stop_runner(ex);
    return ok;
}

static bool prepare_and_profile(executor *ex, const bench_case *wanted, kb_error *err)
{
    case_reply reply = {0};
    runner_status status = prepare(ex, wanted, PROFILE_TIMEOUT_S, &reply, err);
    if (reply.ready)
        status = protocol_profile(ex->current, PROFILE_TIMEOUT_S, &reply, err);
    if (status == RUNNER_REPLIED && !reply.launched)
        error_set(err, ERROR_UNAVAILABLE, "%s",
                  reply.message ? reply.message : "the case was not launched");
    if (status == RUNNER_REPLIED)
        runner_await_end(ex->current, PROFILE_TIMEOUT_S);
    cJSON_Delete(reply.json);
    return reply.launched;
}

bool executor_profile(executor *ex, const bench_case *wanted, kb_error *err)
{
    stop_both_runners(ex);
    choose_runner(ex, wanted);
    ex->profiling = true;
    const bool launched =
        open_device(ex, err) == RUNNER_REPLIED && prepare_and_profile(ex, wanted, err);
    ex->profiling = false;
    stop_runner(ex);
    return launched;
}
