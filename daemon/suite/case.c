#include "suite/case.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

bool case_is_script(const cJSON *definition)
{
    return json_get(definition, "script") != NULL;
}

bool cases_take_over_timers(const cJSON *cases)
{
    const cJSON *definition;
    cJSON_ArrayForEach (definition, cases) {
        if (case_read(definition).script_file)
            return true;
    }
    return false;
}

void case_annotate(const cJSON *definition, cJSON *result)
{
    if (case_is_script(definition))
        json_set_string(result, "script", json_string(json_get(definition, "script"), "name"));
    if (json_get(definition, "seed") && !json_get(result, "seed"))
        json_set(result, "seed", json_copy(json_get(definition, "seed")));
    static const char *const keys[] = {"min_change", "repeat_command", "profile_command",
                                       "metric",     "unit",           "better"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (json_get(definition, keys[i]))
            json_set(result, keys[i], json_copy(json_get(definition, keys[i])));
    }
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
        return text_format("script %s%s%s", item.script_name, item.call ? "\n" : "",
                           item.call ? item.call : "");
    char *identity = json_print(item.identity);
    char *key = text_format("%s %s", identity, case_timing(definition, device_kind).text);
    free(identity);
    return key;
}

case_selection case_selection_read(const cJSON *keys)
{
    case_selection selection = {.calls = cJSON_CreateObject()};
    const cJSON *key;
    cJSON_ArrayForEach (key, keys) {
        char *text = text_dup(key->valuestring), *call = strchr(text, '\n');
        if (!call) {
            strmap_put(&selection.whole, text, 0);
            continue;
        }
        *call = '\0';
        json_append_string(json_array_at(selection.calls, text), call + 1);
        free(text);
    }
    return selection;
}

bool case_is_selected(const case_selection *selection, const cJSON *definition,
                      const char *device_kind, const cJSON **only_calls)
{
    char *key = case_pairing_key(definition, device_kind);
    const bool is_whole = strmap_get(&selection->whole, key) != STRMAP_NONE;
    *only_calls = is_whole ? NULL : json_get(selection->calls, key);
    free(key);
    return is_whole || *only_calls;
}

void case_selection_free(case_selection *selection)
{
    strmap_free(&selection->whole);
    cJSON_Delete(selection->calls);
}
