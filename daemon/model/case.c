#include "model/case.h"

#include "base/text.h"

bench_case case_read(const cJSON *json)
{
    const cJSON *script = json_get(json, "script"), *reported = json_get(json, "reported");
    return (bench_case){
        .operator_name = json_string(json, "operator"),
        .impl = json_string(json, "impl"),
        .params = json_get(json, "params"),
        .identity = json_get(json, "identity"),
        .settings = json_get(json, "settings"),
        .plugins = json_get(json, "plugins"),
        .reference_plugins = json_get(json, "reference_plugins"),
        .seed = json_integer(json, "seed", 0),
        .has_own_seed = json_bool(json, "own_seed", false),
        .is_probe = json_get(json_get(json, "settings"), "fuzz") != NULL,
        .timeout_s = json_number(json, "timeout_s", CASE_DEFAULT_TIMEOUT_S),
        .prepare_timeout_s = json_number(json, "prepare_timeout_s", CASE_DEFAULT_PREPARE_TIMEOUT_S),
        .counters = json_bool(json, "counters", false),
        .unsupported = json_string(json, "unsupported"),
        .script = script,
        .script_name = json_string(script, "name"),
        .script_file = json_string(script, "file"),
        .only_calls = json_get(json, "only_calls"),
        .call = json_string(json_get(json, "call"), "id"),
        .is_row = reported != NULL,
        .is_partial = json_bool(json, "partial", false),
        .is_omitted = cJSON_IsFalse(reported),
        .timing = json_string(json, "timing"),
        .metric = json_string(json, "metric"),
        .pair = json_integer(json, "pair", 0),
        .detail = json,
    };
}

case_script case_script_read(const cJSON *script)
{
    return (case_script){
        .command = json_get(script, "command"),
        .args = json_get(script, "args"),
        .from_pattern = json_bool(script, "from_pattern", false),
        .results_file = json_string(script, "results"),
        .table_name = json_string(script, "table_name"),
        .operator_name = json_string(script, "operator"),
        .unit = json_string(script, "unit"),
        .better = json_string(script, "better"),
        .format = json_string(script, "format"),
        .params = json_get(script, "params"),
        .columns = json_get(script, "columns"),
    };
}

bool case_asks_for_call(const bench_case *script, const char *call)
{
    const cJSON *id;
    cJSON_ArrayForEach (id, script->only_calls) {
        if (text_equal(cJSON_GetStringValue(id), call))
            return true;
    }
    return !script->only_calls || !call;
}
