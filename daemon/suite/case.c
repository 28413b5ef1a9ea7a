#include "suite/case.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

bool case_is_script(const cJSON *bench_case)
{
    return json_get(bench_case, "script") != NULL;
}

void case_annotate(const cJSON *bench_case, cJSON *result)
{
    if (case_is_script(bench_case))
        json_set_string(result, "script", json_string(json_get(bench_case, "script"), "name"));
    static const char *const keys[] = {"min_change", "repeat_command", "profile_command",
                                       "metric",     "unit",           "better"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (json_get(bench_case, keys[i]))
            json_set(result, keys[i], json_copy(json_get(bench_case, keys[i])));
    }
}

static char *value_text(const cJSON *value)
{
    return cJSON_IsString(value) ? text_dup(value->valuestring) : json_print(value);
}

char *case_params_text(const cJSON *bench_case)
{
    text_buffer out = {0};
    const cJSON *param;
    cJSON_ArrayForEach (param, json_get(bench_case, "params")) {
        char *value = value_text(param);
        text_appendf(&out, "%s%s=%s", out.length ? " " : "", param->string, value);
        free(value);
    }
    return text_take(&out);
}

char *case_label(const cJSON *bench_case)
{
    const char *op = json_string(bench_case, "operator"), *impl = json_string(bench_case, "impl");
    char *params = case_params_text(bench_case);
    char *label = text_format("%s%s%s%s%s", op ? op : "", impl && *impl ? "/" : "",
                              impl ? impl : "", *params ? " " : "", params);
    free(params);
    return label;
}

static bool field_equals(const cJSON *bench_case, const char *key, const char *wanted)
{
    const bool is_name = strcasecmp(key, "operator") == 0 || strcasecmp(key, "impl") == 0;
    const cJSON *value =
        cJSON_GetObjectItem(is_name ? bench_case : json_get(bench_case, "params"), key);
    if (!value)
        return false;
    if (cJSON_IsNumber(value)) {
        char *end = NULL;
        return strtod(wanted, &end) == value->valuedouble && end != wanted && !*end;
    }
    char *text = value_text(value);
    const bool equal = strcasecmp(text, wanted) == 0;
    free(text);
    return equal;
}

bool case_matches(const cJSON *bench_case, const char *filter)
{
    if (!filter)
        return true;
    char *label = case_label(bench_case), *words = text_dup(filter), *rest = NULL;
    bool matches = true;
    for (char *word = strtok_r(words, " \t\n", &rest); word && matches;
         word = strtok_r(NULL, " \t\n", &rest)) {
        char *equals = strchr(word, '=');
        if (equals)
            *equals = '\0';
        matches =
            equals ? field_equals(bench_case, word, equals + 1) : strcasestr(label, word) != NULL;
    }
    free(words);
    free(label);
    return matches;
}

timing_name case_timing(const cJSON *bench_case, const char *kind)
{
    timing_name name = {"wall"};
    const cJSON *settings = json_get(bench_case, "settings");
    const char *cache = json_string(settings, "cache");
    if (json_string(bench_case, "timing"))
        text_copy(name.text, sizeof name.text, json_string(bench_case, "timing"));
    else if (text_equal(kind, "cuda"))
        snprintf(name.text, sizeof name.text, "cupti-%s%s", cache ? cache : "cold",
                 json_bool(settings, "graph", true) ? "-graph" : "");
    return name;
}
