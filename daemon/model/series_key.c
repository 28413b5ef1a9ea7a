#include "model/series_key.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

series_key series_key_read(const cJSON *object)
{
    return (series_key){
        .project = json_string(object, "project"),
        .operator_name = json_string(object, "operator"),
        .impl = json_string(object, "impl"),
        .device = json_string(object, "device"),
        .timing = json_string(object, "timing"),
        .metric = json_string(object, "metric"),
        .unit = json_string(object, "unit"),
        .params = json_get(object, "params"),
        .higher_is_better = text_equal(json_string(object, "better"), "higher"),
    };
}

static cJSON *copy_params(const series_key *key)
{
    return key->params_json ? json_parse(key->params_json) : json_copy(key->params);
}

void series_key_write(const series_key *key, cJSON *object)
{
    json_set_known_string(object, "operator", key->operator_name);
    json_set_known_string(object, "impl", key->impl);
    if (key->params || key->params_json)
        json_set(object, "params", copy_params(key));
    json_set_known_string(object, "device", key->device);
    json_set_known_string(object, "timing", key->timing);
    json_set_known_string(object, "metric", key->metric);
    json_set_known_string(object, "unit", key->unit);
    if (key->metric || key->higher_is_better)
        json_set_known_string(object, "better", key->higher_is_better ? "higher" : "lower");
}

static char *params_text(const series_key *key)
{
    cJSON *sorted = key->params || key->params_json ? copy_params(key) : cJSON_CreateObject();
    json_sort_keys(sorted);
    char *text = json_print(sorted);
    cJSON_Delete(sorted);
    return text;
}

char *series_key_text(const series_key *key, unsigned parts)
{
    char *params = parts & KEY_PARAMS ? params_text(key) : NULL;
    const struct {
        series_key_part part;
        const char *text;
    } fields[] = {
        {KEY_PROJECT, key->project},
        {KEY_OPERATOR, key->operator_name},
        {KEY_IMPL, key->impl},
        {KEY_PARAMS, params},
        {KEY_DEVICE, key->device},
        {KEY_TIMING, key->timing},
        {KEY_METRIC, key->metric},
        {KEY_UNIT, key->unit},
        {KEY_UNIT, key->higher_is_better ? "higher" : "lower"},
    };
    text_buffer out = {0};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *text = fields[i].text ? fields[i].text : "";
        if (!(parts & fields[i].part))
            continue;
        text_append(&out, text, strlen(text));
        text_append(&out, "\xFF", 1); /* no UTF-8 text has it, so no name runs into the next */
    }
    free(params);
    return text_take(&out);
}
