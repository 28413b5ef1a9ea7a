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

static char *params_text(const cJSON *params)
{
    cJSON *sorted = params ? json_copy(params) : cJSON_CreateObject();
    json_sort_keys(sorted);
    char *text = json_print(sorted);
    cJSON_Delete(sorted);
    return text;
}

char *series_key_text(const series_key *key, unsigned parts)
{
    char *params = parts & KEY_PARAMS ? params_text(key->params) : NULL;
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
        /* The length keeps one name from running into the next. */
        if (parts & fields[i].part)
            text_appendf(&out, "%zu:%s", strlen(text), text);
    }
    free(params);
    return text_take(&out);
}
