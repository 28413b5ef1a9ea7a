/* The protocol's requests, each turned into one reply. */
#include "runner/runner.h"

#include <dlfcn.h>
#include <locale.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/condition.h"
#include "base/filter.h"
#include "base/text.h"
#include "base/version.h"
#include "cache_guard/guard.h"
#include "runner/channel.h"
#include "runner/describe.h"
#include "runner/device.h"
#include "runner/registry.h"
#include "runner/trial.h"

typedef enum { STAGE_NEW, STAGE_GREETED, STAGE_OPEN, STAGE_PREPARED } stage;

typedef struct {
    stage stage;
    device device;
    trial *prepared;
} runner;

static bool hello(runner *self, const cJSON *request, cJSON *reply, kb_error *err)
{
    const int64_t protocol = json_integer(request, "protocol", 0);
    if (protocol != RUNNER_PROTOCOL)
        return error_set(err, ERROR_INVALID,
                         "this runner (%s) speaks protocol %d, not %lld: install one release on "
                         "both ends",
                         KBENCHD_VERSION, RUNNER_PROTOCOL, (long long)protocol);
    if (!registry_load_built_in(err))
        return false;
    const cJSON *plugins = json_get(request, "plugins"), *path;
    int place = 0;
    cJSON_ArrayForEach (path, plugins) {
        registry_credit(place++);
        if (!cJSON_IsString(path))
            return error_set(err, ERROR_INVALID, "\"plugins\" must be a list of paths");
        if (!registry_load(path->valuestring, err))
            return false;
    }
    json_set_integer(reply, "protocol", RUNNER_PROTOCOL);
    json_set_string(reply, "version", KBENCHD_VERSION);
    json_set(reply, "kinds", describe_kinds(device_kinds_built()));
    self->stage = STAGE_GREETED;
    return true;
}

static bool describe(runner *self, const cJSON *request, cJSON *reply, kb_error *err)
{
    (void)self, (void)request, (void)err;
    json_set(reply, "operators", describe_operators());
    return true;
}

/* For a script, whose cases the daemon cannot know beforehand. */
static bool match(runner *self, const cJSON *request, cJSON *reply, kb_error *err)
{
    (void)self, (void)err;
    json_set_bool(reply, "wanted", case_matches(request, json_string(request, "filter")));
    char *label = case_label(request);
    json_set_string(reply, "label", label);
    free(label);
    cJSON *matched = json_array_at(reply, "rules");
    const cJSON *rule, *condition;
    cJSON_ArrayForEach (rule, json_get(request, "rules")) {
        bool holds = true;
        cJSON_ArrayForEach (condition, json_get(rule, "when")) {
            const char *key = condition->string ? condition->string : "";
            const bool is_name = text_equal(key, "operator") || text_equal(key, "impl");
            holds &= condition_holds(
                condition, json_get(is_name ? request : json_get(request, "params"), key));
        }
        json_append(matched, cJSON_CreateBool(holds));
    }
    return true;
}

static bool open_device(runner *self, const cJSON *request, cJSON *reply, kb_error *err)
{
    const char *named = json_string(request, "use");
    const device_use use = text_equal(named, "profiling")    ? USE_PROFILING
                           : text_equal(named, "sanitizing") ? USE_SANITIZING
                           : text_equal(named, "guest")      ? USE_IN_PROCESS
                                                             : USE_TIMING;
    if (!device_open(&self->device, json_string(request, "kind"), json_string(request, "uuid"),
                     json_integer(request, "memory_limit_bytes", 0), use, err))
        return false;
    json_set(reply, "device", device_describe(&self->device));
    json_set(reply, "software", json_copy(self->device.software));
    self->stage = STAGE_OPEN;
    return true;
}

static bool calibrate(runner *self, const cJSON *request, cJSON *reply, kb_error *err)
{
    (void)request;
    return device_calibrate(&self->device, json_object_at(reply, "limits"), err);
}

static void rest_if_in_process(const device *opened)
{
    if (opened->opened.use == USE_IN_PROCESS && opened->backend->rest)
        opened->backend->rest();
}

/* The guard is preloaded only where the code is that of a commit. */
static void reply_with_outcome(outcome *out, cJSON *reply)
{
    __typeof__(kb_cache_guard_refusal) *ask_guard = dlsym(RTLD_DEFAULT, "kb_cache_guard_refusal");
    const char *refusal = ask_guard ? ask_guard() : NULL;
    if (refusal)
        outcome_error(out, "exception", "%s", refusal);
    outcome_move_into(out, reply);
}

static bool prepare(runner *self, const cJSON *request, cJSON *reply, kb_error *err)
{
    const backend *on = self->device.backend;
    if (self->device.opened.use == USE_IN_PROCESS && on->resume && !on->resume(err))
        return false;
    device_warm_up(&self->device);
    outcome out = outcome_new();
    self->prepared = trial_prepare(&self->device, request, &out);
    if (self->prepared) {
        json_set_bool(reply, "ready", true);
        json_set_integer(reply, "seed", trial_seed(self->prepared));
        cJSON_Delete(out.result);
        self->stage = STAGE_PREPARED;
    } else {
        reply_with_outcome(&out, reply);
        rest_if_in_process(&self->device);
    }
    return true;
}

static void end_case(runner *self, outcome *out, cJSON *reply)
{
    trial_release(self->prepared, out);
    self->prepared = NULL;
    self->stage = STAGE_OPEN;
    reply_with_outcome(out, reply);
    rest_if_in_process(&self->device);
}

static bool measure(runner *self, const cJSON *request, cJSON *reply, kb_error *err)
{
    (void)request;
    if (!device_use_has_timer(self->device.opened.use))
        return error_set(err, ERROR_CONFLICT,
                         "a device that is open for profiling or sanitizing has no timer");
    outcome out = outcome_new();
    trial_measure(self->prepared, &out);
    end_case(self, &out, reply);
    return true;
}

static bool profile(runner *self, const cJSON *request, cJSON *reply, kb_error *err)
{
    (void)request, (void)err;
    outcome out = outcome_new();
    json_set_bool(reply, "launched", trial_profile(self->prepared, &out));
    end_case(self, &out, reply);
    return true;
}

static bool check(runner *self, const cJSON *request, cJSON *reply, kb_error *err)
{
    (void)request, (void)err;
    outcome out = outcome_new();
    trial_check_once(self->prepared, &out);
    end_case(self, &out, reply);
    return true;
}

static bool inspect(runner *self, const cJSON *request, cJSON *reply, kb_error *err)
{
    (void)request;
    if (self->device.opened.use != USE_TIMING)
        return error_set(err, ERROR_CONFLICT, "only a device that is open for timing can inspect");
    outcome out = outcome_new();
    if (self->prepared) {
        trial_inspect(self->prepared, &out);
        end_case(self, &out, reply);
        return true;
    }
    if (self->device.backend->inspect)
        self->device.backend->inspect(NULL, &(settings){.cache = CACHE_WARM}, &out);
    outcome_move_into(&out, reply);
    return true;
}

static const struct {
    const char *name;
    stage earliest, latest;
    bool (*serve)(runner *self, const cJSON *request, cJSON *reply, kb_error *err);
} handlers[] = {
    {"hello", STAGE_NEW, STAGE_NEW, hello},
    {"describe", STAGE_GREETED, STAGE_PREPARED, describe},
    {"match", STAGE_NEW, STAGE_PREPARED, match},
    {"open", STAGE_GREETED, STAGE_GREETED, open_device},
    {"calibrate", STAGE_OPEN, STAGE_OPEN, calibrate},
    {"prepare", STAGE_OPEN, STAGE_OPEN, prepare},
    {"measure", STAGE_PREPARED, STAGE_PREPARED, measure},
    {"profile", STAGE_PREPARED, STAGE_PREPARED, profile},
    {"check", STAGE_PREPARED, STAGE_PREPARED, check},
    {"inspect", STAGE_OPEN, STAGE_PREPARED, inspect},
};

static bool dispatch(runner *self, const cJSON *request, cJSON *reply, kb_error *err)
{
    const char *name = json_string(request, "request");
    if (!name)
        return error_set(err, ERROR_INVALID, "expected a JSON object with a \"request\"");
    for (size_t i = 0; i < COUNT_OF(handlers); i++) {
        if (!text_equal(name, handlers[i].name))
            continue;
        if (self->stage < handlers[i].earliest || self->stage > handlers[i].latest)
            return error_set(err, ERROR_CONFLICT,
                             "\"%s\" is out of order: the order is hello, open, prepare, measure",
                             name);
        return handlers[i].serve(self, request, reply, err);
    }
    return error_set(err, ERROR_INVALID, "unknown request \"%s\"", name);
}

static runner this_runner;

void runner_start_over(void)
{
    cJSON_Delete(this_runner.device.software);
    this_runner = (runner){0};
}

/* The process that hosts the runner may have set a locale with a decimal comma, which would get
 * into JSON and messages. Returns this thread's previous locale, for restore_locale(). */
static locale_t use_decimal_point(void)
{
    const locale_t current = alloc_checked(duplocale(uselocale(NULL)));
    return uselocale(alloc_checked(newlocale(LC_NUMERIC_MASK, "C", current)));
}

static void restore_locale(locale_t previous)
{
    freelocale(uselocale(previous));
}

const char *kb_runner_answer(const char *request)
{
    static char *answer;
    const locale_t previous = use_decimal_point();
    kb_error err;
    cJSON *parsed = json_parse(request), *reply = cJSON_CreateObject();
    if (!dispatch(&this_runner, parsed, reply, &err)) {
        cJSON_Delete(reply);
        reply = cJSON_CreateObject();
        json_set_string(reply, "error", err.message);
    }
    free(answer);
    answer = json_print(reply);
    cJSON_Delete(parsed);
    cJSON_Delete(reply);
    restore_locale(previous);
    return answer;
}

int kb_runner_serve(runner_answer_fn *answer)
{
    kb_error err;
    if (!channel_open(&err)) {
        fprintf(stderr, "%s\n", err.message);
        return EXIT_FAILURE;
    }
    for (char *line; (line = channel_read_line()) != NULL; free(line))
        channel_write(answer(line));
    return EXIT_SUCCESS;
}

void kb_runner_credit(int plugin)
{
    registry_credit(plugin);
}

const char *kb_runner_load(const char *path)
{
    static kb_error err;
    const locale_t previous = use_decimal_point();
    const bool loaded = registry_load(path, &err);
    restore_locale(previous);
    return loaded ? NULL : err.message;
}

const char *kb_runner_add(const kb_plugin *plugin)
{
    static kb_error err;
    const locale_t previous = use_decimal_point();
    const bool added = registry_add(plugin, true, &err);
    restore_locale(previous);
    return added ? NULL : err.message;
}

const kb_operator *kb_runner_operator(const char *name)
{
    return registry_find_operator(name);
}
