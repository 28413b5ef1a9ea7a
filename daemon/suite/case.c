#include "suite/case.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "model/filter.h"

bool case_is_script(const cJSON *definition)
{
    return json_get(definition, "script") != NULL;
}

void case_annotate(const cJSON *definition, cJSON *result)
{
    if (case_is_script(definition))
        json_set_string(result, "script", json_string(json_get(definition, "script"), "name"));
    static const char *const keys[] = {"min_change", "seed", "repeat_command", "profile_command",
                                       "metric",     "unit", "better"};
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

bool case_matches(const cJSON *definition, const char *filter)
{
    if (!filter)
        return true;
    const series_key key = series_key_read(definition);
    char *label = case_label(definition), *words = text_dup(filter), *rest = words;
    bool matches = true;
    for (const char *word; matches && (word = strtok_r(rest, FILTER_SEPARATORS, &rest));)
        matches = filter_word_is_pair(word) ? filter_pair_holds(word, &key)
                                            : strcasestr(label, word) != NULL;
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
