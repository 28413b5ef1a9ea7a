#include "runner/settings.h"

#include "base/alloc.h"
#include "base/text.h"

static const char *const cache_names[] = {"cold", "cold-dirty", "warm"};

settings settings_read(const cJSON *json)
{
    settings read = {
        .graph = json_bool(json, "graph", true),
        .sustained = text_equal(json_string(json, "pace"), "sustained"),
        .sample_time_ns = json_number(json, "sample_time_s", 0.25) * 1e9,
        .repeats = json_integer(json, "repeats", 3),
        .min_free_bytes = json_integer(json, "min_free_bytes", 0),
        .fuzz = json_get(json, "fuzz"),
    };
    for (size_t i = 0; i < COUNT_OF(cache_names); i++)
        if (text_equal(json_string(json, "cache"), cache_names[i]))
            read.cache = (cache_mode)i;
    return read;
}

kb_tolerance settings_tolerance(const cJSON *by_output, const char *output, kb_tolerance declared)
{
    const cJSON *given = json_get(by_output, output);
    if (!given)
        given = json_get(by_output, "*");
    if (!given)
        return declared;
    return (kb_tolerance){
        .rtol = json_number(given, "rtol", json_get(given, "atol") ? 0 : -1),
        .atol = json_number(given, "atol", 0),
        .norm = json_number(given, "norm", -1),
    };
}

const char *settings_cache_name(cache_mode cache)
{
    return cache_names[cache];
}
