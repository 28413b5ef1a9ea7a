#include "model/result.h"

#include <math.h>
#include <stdlib.h>

#include "model/enum_names.h"

static const char *const status_names[] = {NULL, "measured", "skipped", "error"};

static const char *const verdict_names[VERDICT_OTHER] = {
    NULL,        "pass",      "unchecked", "out_of_bounds",    "input_modified",
    "unwritten", "nonfinite", "mismatch",  "nondeterministic", "memoized"};

static const char *const reason_names[REASON_OTHER] = {
    NULL,    "memory",  "shared_memory", "unsupported", "busy",  "cancelled", "machine",
    "crash", "timeout", "exception",     "cuda_error",  "build", "timer"};

const char *const result_flag_names[FLAG_KINDS] = {
    "throttled",      "too_fast",          "untimed_setup", "partial_outputs", "own_tolerance",
    "graph_fallback", "unguarded_outputs", "cpu_bound",     "untraced_work",   "other"};

result_outcome outcome_parse(const char *status, const char *reason, const char *verdict)
{
    return (result_outcome){ENUM_FIND(status_names, status, STATUS_ERROR),
                            ENUM_FIND(reason_names, reason, REASON_OTHER),
                            ENUM_FIND(verdict_names, verdict, VERDICT_OTHER)};
}

const char *verdict_name(result_verdict verdict)
{
    return verdict < VERDICT_OTHER ? verdict_names[verdict] : NULL;
}

const char *reason_name(result_reason reason)
{
    return reason < REASON_OTHER ? reason_names[reason] : NULL;
}

bool verdict_has_failed(result_verdict verdict)
{
    return verdict != VERDICT_NONE && verdict != VERDICT_PASS && verdict != VERDICT_UNCHECKED;
}

outcome_kind outcome_kind_of(result_outcome outcome)
{
    if (outcome.status == STATUS_NONE || outcome.status == STATUS_SKIPPED)
        return OUTCOME_NONE;
    return outcome.status == STATUS_MEASURED && !verdict_has_failed(outcome.verdict) ? OUTCOME_GOOD
                                                                                     : OUTCOME_BAD;
}

bool outcome_is_cut_short(result_outcome outcome)
{
    return outcome.status == STATUS_SKIPPED &&
           (outcome.reason == REASON_BUSY || outcome.reason == REASON_CANCELLED ||
            outcome.reason == REASON_MACHINE);
}

static double time_or_value(const cJSON *json, const char *as_time, const char *as_value)
{
    const double time = json_number(json, as_time, NAN);
    return isnan(time) ? json_number(json, as_value, NAN) : time;
}

unsigned result_flags_read(const cJSON *list)
{
    unsigned flags = 0;
    const cJSON *flag;
    cJSON_ArrayForEach (flag, list)
        flags |= 1U << ENUM_FIND(result_flag_names, json_string(flag, "code"), FLAG_OTHER);
    return flags;
}

void result_add_flag(cJSON *result, const char *code, const char *message)
{
    cJSON *flag = json_append(json_array_at(result, "flags"), cJSON_CreateObject());
    json_set_string(flag, "code", code);
    json_set_string(flag, "message", message);
}

void result_remove_flag(cJSON *result, const char *code)
{
    cJSON *flags = json_get(result, "flags"), *flag;
    cJSON_ArrayForEach (flag, flags)
        if (text_equal(json_string(flag, "code"), code)) {
            cJSON_Delete(cJSON_DetachItemViaPointer(flags, flag));
            return;
        }
}

static bool has_throttle_reason(const cJSON *json)
{
    const cJSON *reason;
    cJSON_ArrayForEach (reason, json_get(json_get(json, "conditions"), "throttle_reasons")) {
        if (!text_equal(cJSON_GetStringValue(reason), "power_cap"))
            return true;
    }
    return false;
}

result_outcome outcome_read(const cJSON *result)
{
    return outcome_parse(json_string(result, "status"), json_string(result, "reason"),
                         json_string(result, "verdict"));
}

bench_result result_read(const cJSON *json)
{
    const unsigned flags = result_flags_read(json_get(json, "flags"));
    return (bench_result){
        .id = json_integer(json, "id", 0),
        .series = json_integer(json, "series", 0),
        .run = json_integer(json, "run", 0),
        .key = series_key_read(json),
        .device_id = json_string(json, "device_id"),
        .outcome = outcome_read(json),
        .message = json_string(json, "message"),
        .value = time_or_value(json, "median_ns", "value"),
        .ci_low = time_or_value(json, "ci_low_ns", "ci_low"),
        .ci_high = time_or_value(json, "ci_high_ns", "ci_high"),
        .host = {json_number(json, "host_ns", NAN), json_number(json, "host_ci_low_ns", NAN),
                 json_number(json, "host_ci_high_ns", NAN)},
        .tick = json_get(json, "median_ns") ? json_number(json, "tick_ns", 0) : 0,
        .min_change = json_number(json, "min_change", 0),
        .baseline = json_string(json, "baseline"),
        .flags = flags,
        .throttled = (flags >> FLAG_THROTTLED & 1) || has_throttle_reason(json) ||
                     json_bool(json, "throttled", false),
        .from_script = json_get(json, "script") != NULL,
        .planted = json_bool(json, "planted", false),
        .detail = json,
    };
}

bool result_is_brief(const bench_result *result)
{
    return result->key.params_json != NULL;
}

bool result_has_kernels(const bench_result *result)
{
    return result_is_brief(result) ? result->brief.kernels != 0
                                   : json_get(result->detail, "kernels") != NULL;
}

bench_result result_expand(const bench_result *brief)
{
    cJSON *json = json_copy(brief->detail);
    const bool is_time = !brief->key.metric;
    json_set_integer(json, "id", brief->id);
    json_set_integer(json, "series", brief->series);
    series_key_write(&brief->key, json);
    json_set_known_number(json, is_time ? "median_ns" : "value", brief->value);
    json_set_known_number(json, is_time ? "ci_low_ns" : "ci_low", brief->ci_low);
    json_set_known_number(json, is_time ? "ci_high_ns" : "ci_high", brief->ci_high);
    json_set_known_number(json, "host_ns", brief->host.ns);
    json_set_known_number(json, "host_ci_low_ns", brief->host.ci_low_ns);
    json_set_known_number(json, "host_ci_high_ns", brief->host.ci_high_ns);
    json_set_known_number(json_get(json, "accuracy"), "tolerance_used",
                          brief->brief.tolerance_used);
    bench_result whole = result_read(json);
    whole.run = brief->run;
    whole.throttled = brief->throttled;
    whole.planted = brief->planted;
    return whole;
}

bool result_has_flag(const bench_result *result, result_flag flag)
{
    return result->flags >> flag & 1;
}

bool result_has_warning(const bench_result *result)
{
    return result->flags & ~(1U << FLAG_UNGUARDED_OUTPUTS);
}

outcome_kind result_kind(const bench_result *result)
{
    return result ? outcome_kind_of(result->outcome) : OUTCOME_NONE;
}

double result_relative_error(const bench_result *result)
{
    const double share = fabs((result->ci_high - result->ci_low) / (2 * 1.96 * result->value));
    return isfinite(share) ? share : NAN;
}

cJSON *result_copy_detail(const bench_result *result, const char *key)
{
    const cJSON *part = result ? json_get(result->detail, key) : NULL;
    return cJSON_IsRaw(part) ? json_parse(part->valuestring) : json_copy(part);
}

bench_result *result_list_add(result_list *list, cJSON *json)
{
    list->items = alloc_grow(list->items, list->count, &list->capacity, sizeof *list->items);
    list->items[list->count] = result_read(json);
    return &list->items[list->count++];
}

void result_free(bench_result *result)
{
    if (result_is_brief(result))
        free((char *)result->key.params_json);
    else
        cJSON_Delete((cJSON *)result->detail);
}

static void free_items(result_list *list)
{
    for (size_t i = 0; list && i < list->count; i++)
        result_free(&list->items[i]);
    free(list ? list->items : NULL);
}

void result_list_free(result_list *list)
{
    free_items(list);
    free_items(list->shared);
    free(list->shared);
    strmap_free(&list->names);
    *list = (result_list){0};
}

bool result_timers_differ(const bench_result *a, const bench_result *b)
{
    cJSON *ours = result_copy_detail(a, "software"), *theirs = result_copy_detail(b, "software");
    const char *first = json_string(ours, "timer"), *second = json_string(theirs, "timer");
    const bool differ = !text_equal(first ? first : "", second ? second : "");
    cJSON_Delete(ours);
    cJSON_Delete(theirs);
    return differ;
}

double host_min_change(double base_ns)
{
    /* A CPU is shared, and its clock and the layout of code differ between processes. */
    static const double MIN_SHARE = 0.1, MIN_NS = 1000;
    return fmax(MIN_SHARE, MIN_NS / base_ns);
}

double value_distance(double before, double after)
{
    if (before == after)
        return 0;
    const bool same_sign = (before > 0 && after > 0) || (before < 0 && after < 0);
    return same_sign ? fabs(log(after / before)) : INFINITY;
}

double value_worsening(double before, double after, bool higher_is_better)
{
    if (!(before > 0 && after > 0))
        return NAN;
    return higher_is_better ? log(before / after) : log(after / before);
}

double result_speedup(const bench_result *result, const bench_result *baseline)
{
    if (result_kind(result) != OUTCOME_GOOD || result_kind(baseline) != OUTCOME_GOOD ||
        result->throttled || baseline->throttled)
        return NAN;
    return exp(value_worsening(result->value, baseline->value, result->key.higher_is_better));
}
