#include "exec/result.h"

#include "suite/case.h"
#include "util/quantity.h"

cJSON *result_new(const cJSON *definition, const device_info *dev)
{
    cJSON *result = cJSON_CreateObject();
    json_set_string(result, "operator", json_string(definition, "operator"));
    json_set_string(result, "impl", json_string(definition, "impl"));
    json_set(result, "params", json_copy(json_get(definition, "params")));
    json_set_string(result, "device", dev->model);
    json_set_string(result, "device_id", dev->id);
    json_set_string(result, "timing", case_timing(definition, dev->kind).text);
    if (json_get(definition, "baseline"))
        json_set_string(result, "baseline", json_string(definition, "baseline"));
    if (json_get(definition, "rules"))
        json_set(result, "rules", json_copy(json_get(definition, "rules")));
    return result;
}

static cJSON *unmeasured(cJSON *result, const char *status, const char *reason, const char *message)
{
    json_set_string(result, "status", status);
    json_set_string(result, "reason", reason);
    json_set_string(result, "message", message);
    return result;
}

cJSON *result_skipped(const cJSON *definition, const device_info *dev, const char *reason,
                      const char *message)
{
    return unmeasured(result_new(definition, dev), "skipped", reason, message);
}

cJSON *result_error(const cJSON *definition, const device_info *dev, const char *reason,
                    const char *message)
{
    return unmeasured(result_new(definition, dev), "error", reason, message);
}

cJSON *result_stopped(const cJSON *definition, const device_info *dev, const char *reason,
                      const char *message)
{
    return text_equal(reason, "machine") ? result_skipped(definition, dev, reason, message)
                                         : result_error(definition, dev, reason, message);
}

void result_add_flag(cJSON *result, const char *code, const char *message)
{
    cJSON *flag = json_append(json_array_at(result, "flags"), cJSON_CreateObject());
    json_set_string(flag, "code", code);
    json_set_string(flag, "message", message);
}

text_quantity result_figure_text(const cJSON *result)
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
        return text_format("%s %s", result_figure_text(result).text, verdict ? verdict : "");
    return text_format("%s (%s)", status ? status : "error", reason ? reason : "unknown");
}
