#include "suite/case.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

bool case_is_script(const cJSON *definition)
{
    return json_get(definition, "script") != NULL;
}

void case_annotate(const cJSON *definition, cJSON *result)
{
    if (case_is_script(definition))
        json_set_string(result, "script", json_string(json_get(definition, "script"), "name"));
    static const char *const keys[] = {"min_change", "repeat_command", "profile_command",
                                       "metric",     "unit",           "better"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (json_get(definition, keys[i]))
            json_set(result, keys[i], json_copy(json_get(definition, keys[i])));
    }
}

static char *value_text(const cJSON *value)
{
    return cJSON_IsString(value) ? text_dup(value->valuestring) : json_print(value);
}

char *case_params_text(const cJSON *definition)
{
    text_buffer out = {0};
    const cJSON *param;
    cJSON_ArrayForEach (param, json_get(definition, "params")) {
        char *value = value_text(param);
        text_appendf(&out, "%s%s=%s", out.length ? " " : "", param->string, value);
        free(value);
    }
    return text_take(&out);
}

char *case_label(const cJSON *definition)
{
    const char *op = json_string(definition, "operator"), *impl = json_string(definition, "impl");
    char *params = case_params_text(definition);
    char *label = text_format("%s%s%s%s%s", op ? op : "", impl && *impl ? "/" : "",
                              impl ? impl : "", *params ? " " : "", params);
    free(params);
    return label;
}

static bool field_equals(const cJSON *definition, const char *key, const char *wanted)
{
    const bool is_name = strcasecmp(key, "operator") == 0 || strcasecmp(key, "impl") == 0;
    const cJSON *value =
        cJSON_GetObjectItem(is_name ? definition : json_get(definition, "params"), key);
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

bool case_matches(const cJSON *definition, const char *filter)
{
    if (!filter)
        return true;
    char *label = case_label(definition), *words = text_dup(filter), *rest = NULL;
    bool matches = true;
    for (char *word = strtok_r(words, " \t\n", &rest); word && matches;
         word = strtok_r(NULL, " \t\n", &rest)) {
        char *equals = strchr(word, '=');
        if (equals)
            *equals = '\0';
        matches =
            equals ? field_equals(definition, word, equals + 1) : strcasestr(label, word) != NULL;
    }
    free(words);
    free(label);
    return matches;
}

timing_name case_timing(const cJSON *definition, const char *kind)
{
    timing_name name = {"wall"};
    const cJSON *settings = json_get(definition, "settings");
    const char *cache = json_string(settings, "cache");
    if (json_string(definition, "timing"))
        text_copy(name.text, sizeof name.text, json_string(definition, "timing"));
    else if (text_equal(kind, "cuda"))
        snprintf(name.text, sizeof name.text, "cupti-%s%s%s", cache ? cache : "cold",
                 json_bool(settings, "graph", true) ? "-graph" : "",
                 text_equal(json_string(settings, "pace"), "sustained") ? "-sustained" : "");
    return name;
}

char *case_pairing_key(const cJSON *definition, const char *device_kind)
{
    const bench_case item = case_read(definition);
    if (item.script_name)
        return text_format("script %s", item.script_name);
    char *identity = json_print(item.identity);
    char *key = text_format("%s %s", identity, case_timing(definition, device_kind).text);
    free(identity);
    return key;
}
