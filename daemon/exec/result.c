#include "exec/result.h"

#include <stdlib.h>

#include "suite/case.h"
#include "util/mask.h"
#include "util/quantity.h"

cJSON *result_new(const bench_case *wanted, const device_info *dev)
{
    cJSON *result = cJSON_CreateObject();
    json_set_string(result, "operator", wanted->operator_name);
    json_set_string(result, "impl", wanted->impl);
    json_set(result, "params", json_copy(wanted->params));
    json_set_string(result, "device", dev->model);
    json_set_string(result, "device_id", dev->id);
    json_set_string(result, "timing", case_timing(wanted->detail, dev->kind).text);
    json_copy_fields(result, wanted->detail, STRV("baseline", "rules"));
    return result;
}

cJSON *result_unmeasured(const bench_case *wanted, const device_info *dev, result_reason reason,
                         const char *message)
{
    const bool is_skip = reason == REASON_UNSUPPORTED || reason == REASON_BUSY ||
                         reason == REASON_CANCELLED || reason == REASON_MACHINE;
    cJSON *result = result_new(wanted, dev);
    json_set_string(result, "status", is_skip ? "skipped" : "error");
    json_set_string(result, "reason", reason_name(reason));
    json_set_string(result, "message", message);
    mask_messages(result);
    return result;
}

cJSON *result_cancelled(const bench_case *wanted, const device_info *dev)
{
    return result_unmeasured(wanted, dev, REASON_CANCELLED, "the run was cancelled");
}

bench_result result_read_last(const cJSON *results)
{
    return result_read(cJSON_GetArrayItem(results, cJSON_GetArraySize(results) - 1));
}

char *result_series_in_job(series_key key)
{
    key.timing = key.timing ? key.timing : "wall";
    key.metric = key.metric ? key.metric : "time";
    return series_key_text(&key, KEY_CASE | KEY_TIMING | KEY_METRIC);
}

bool result_refuse_clash(const cJSON *row, const char *other_benchmark, kb_error *err)
{
    char *label = case_label(row);
    error_set(err, ERROR_CONFLICT,
              "%s is also a case of the benchmark \"%s\"; give one of them another operator, impl "
              "or param",
              label, other_benchmark);
    free(label);
    return false;
}

text_quantity result_value_text(const cJSON *result)
{
    const cJSON *time = json_get(result, "median_ns"), *value = json_get(result, "value");
    if (cJSON_IsNumber(time))
        return text_duration(time->valuedouble);
    const char *unit = json_string(result, "unit");
    return cJSON_IsNumber(value) ? quantity_text(value->valuedouble, unit ? unit : "")
                                 : (text_quantity){0};
}

char *result_summary(const cJSON *result)
{
    const char *status = json_string(result, "status"), *verdict = json_string(result, "verdict"),
               *reason = json_string(result, "reason");
    if (text_equal(status, "measured"))
        return text_format("%s %s", result_value_text(result).text, verdict ? verdict : "");
    return text_format("%s (%s)", status ? status : "error", reason ? reason : "unknown");
}
