#include "exec/runner/protocol.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/version.h"
#include "exec/runner/described.h"
#include "exec/runner/peers.h"

enum { START_TIMEOUT_S = 120, OPEN_TIMEOUT_S = 120, CALIBRATE_TIMEOUT_S = 120 };

static cJSON *request_named(const char *name)
{
    cJSON *request = cJSON_CreateObject();
    json_set_string(request, "request", name);
    return request;
}

/* Takes `request`. */
static runner_status call(runner *r, cJSON *request, double timeout_s, cJSON **reply, kb_error *err)
{
    const runner_status status = runner_call(r, request, timeout_s, reply, err);
    cJSON_Delete(request);
    return status;
}

static bool is_wanted(const cJSON *only, int place)
{
    const cJSON *wanted;
    cJSON_ArrayForEach (wanted, only) {
        if (wanted->valueint == place)
            return true;
    }
    return !only;
}

void protocol_send_hello(runner *r, const runner_code *code, const cJSON *only)
{
    cJSON *hello = request_named("hello");
    json_set_integer(hello, "protocol", RUNNER_PROTOCOL);
    for (int i = 0; code && code->plugins && code->plugins[i]; i++) {
        const char *path = code->plugins[i], *slash = strrchr(path, '/');
        const char *file = json_string(only, "file");
        if (!file && is_wanted(only, i)) {
            json_append_string(json_array_at(hello, "plugins"), path);
        } else if (file && json_integer(only, "plugin", -1) == i) {
            char *beside = text_format("%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, file);
            json_append_string(json_array_at(hello, "plugins"), beside);
            free(beside);
        }
    }
    if (code && code->cache_directory)
        json_set_string(hello, "cache_directory", code->cache_directory);
    runner_send(r, hello);
    cJSON_Delete(hello);
}

static runner_status receive_hello(runner *r, cJSON **reply, kb_error *err)
{
    const runner_status status = runner_receive(r, START_TIMEOUT_S, reply, err);
    const char *version = json_string(*reply, "version");
    if (status != RUNNER_REPLIED || (json_integer(*reply, "protocol", 0) == RUNNER_PROTOCOL &&
                                     text_equal(version, KBENCHD_VERSION)))
        return status;
    error_set(err, ERROR_UNAVAILABLE, "the runner is version %s, but this is kbenchd %s",
              version ? version : "unknown", KBENCHD_VERSION);
    return RUNNER_REFUSED;
}

runner_status protocol_receive_hello(runner *r, int64_t *idle_bytes, kb_error *err)
{
    cJSON *reply = NULL;
    const runner_status status = receive_hello(r, &reply, err);
    *idle_bytes = json_integer(reply, "idle_bytes", 0);
    cJSON_Delete(reply);
    return status;
}

runner_status protocol_open(runner *r, const device_info *dev, bool for_profiling,
                            open_reply *reply, kb_error *err)
{
    cJSON *request = request_named("open");
    json_set_string(request, "kind", dev->kind);
    if (dev->uuid[0])
        json_set_string(request, "uuid", dev->uuid);
    if (dev->memory_limit_bytes > 0)
        json_set_integer(request, "memory_limit_bytes", dev->memory_limit_bytes);
    if (for_profiling)
        json_set_string(request, "use", "profiling");
    const runner_status status = call(r, request, OPEN_TIMEOUT_S, &reply->json, err);
    const cJSON *device = json_get(reply->json, "device");
    reply->uuid = json_string(device, "uuid");
    reply->model = json_string(device, "model");
    reply->software = json_get(reply->json, "software");
    return status;
}

runner_status protocol_calibrate(runner *r, cJSON **limits, kb_error *err)
{
    cJSON *reply = NULL;
    const runner_status status =
        call(r, request_named("calibrate"), CALIBRATE_TIMEOUT_S, &reply, err);
    *limits = json_copy(json_get(reply, "limits"));
    cJSON_Delete(reply);
    return status;
}

/* Stricter than result_read(), which also accepts what imports may hold. */
static bool is_complete(const cJSON *measured)
{
    const char *status = json_string(measured, "status");
    const double median_ns = json_number(measured, "median_ns", -1);
    if (text_equal(status, "measured"))
        return json_string(measured, "verdict") && median_ns >= 0 && isfinite(median_ns);
    return (text_equal(status, "skipped") || text_equal(status, "error")) &&
           json_string(measured, "reason");
}

static runner_status call_for_case(runner *r, cJSON *request, double timeout_s, case_reply *reply,
                                   kb_error *err)
{
    cJSON *json = NULL;
    const runner_status status = call(r, request, timeout_s, &json, err);
    const cJSON *result = json_get(json, "result");
    const char *retry = json_string(json, "retry");
    cJSON_Delete(reply->json);
    *reply = (case_reply){
        .ready = json_bool(json, "ready", false),
        .seed = json_integer(json, "seed", -1),
        .launched = json_bool(json, "launched", false),
        .restart = retry || json_bool(json, "restart", false),
        .result = result,
        .is_complete = is_complete(result),
        .message = json_string(result, "message"),
        .json = json,
    };
    if (retry)
        reply->retry = text_equal(retry, "no_graph") ? RETRY_NO_GRAPH : RETRY_SAME;
    return status;
}

runner_status protocol_prepare(runner *r, const bench_case *wanted, const cJSON *limits,
                               const char *peers_path, double timeout_s, case_reply *reply,
                               kb_error *err)
{
    cJSON *request = request_named("prepare");
    json_set_string(request, "operator", wanted->operator_name);
    json_set_string(request, "impl", wanted->impl);
    json_set(request, "params", json_copy(wanted->params));
    json_set(request, "settings", json_copy(wanted->settings));
    if (!wanted->has_own_seed)
        json_set_integer(request, "seed", wanted->seed);
    if (wanted->reference_plugins && !wanted->is_probe)
        json_set_bool(request, "deciding_check", true);
    if (limits)
        json_set(request, "limits", json_copy(limits));
    if (peers_path)
        json_set_string(request, "peers", peers_path);
    return call_for_case(r, request, timeout_s, reply, err);
}

runner_status protocol_measure(runner *r, double timeout_s, case_reply *reply, kb_error *err)
{
    return call_for_case(r, request_named("measure"), timeout_s, reply, err);
}

runner_status protocol_check(runner *r, double timeout_s, case_reply *reply, kb_error *err)
{
    const runner_status status = call_for_case(r, request_named("check"), timeout_s, reply, err);
    reply->is_complete |= json_string(reply->result, "verdict") != NULL;
    return status;
}

runner_status protocol_profile(runner *r, double timeout_s, case_reply *reply, kb_error *err)
{
    return call_for_case(r, request_named("profile"), timeout_s, reply, err);
}

runner_status protocol_inspect(runner *r, double timeout_s, case_reply *reply, kb_error *err)
{
    return call_for_case(r, request_named("inspect"), timeout_s, reply, err);
}

catalog *protocol_describe(const runner_options *options, kb_error *err)
{
    runner *r = runner_start(options, err);
    cJSON *hello = NULL, *described = NULL;
    if (r)
        protocol_send_hello(r, options->code, NULL);
    const bool replied =
        r && receive_hello(r, &hello, err) == RUNNER_REPLIED &&
        call(r, request_named("describe"), START_TIMEOUT_S, &described, err) == RUNNER_REPLIED;
    cJSON *operators = json_get(described, "operators");
    catalog *cat = NULL;
    if (replied && described_check(operators, err) && peers_describe(operators, err))
        cat = catalog_new(json_copy(operators), json_copy(json_get(hello, "kinds")));
    else
        error_prefix(err, "cannot list the operators");
    cJSON_Delete(described);
    cJSON_Delete(hello);
    runner_stop(r);
    return cat;
}

catalog *runner_describe(kb_error *err)
{
    return protocol_describe(&(runner_options){.watch = {.interrupt_fd = -1}}, err);
}
