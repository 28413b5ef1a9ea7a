#include "runner/params.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/values.h"

static bool read_number(const kb_param *param, const cJSON *json, kb_error *err)
{
    const bool whole = param->type != KB_FLOAT;
    if (whole ? !json_is_integer(json) : !cJSON_IsNumber(json) || !isfinite(json->valuedouble))
        return error_set(err, ERROR_INVALID, "must be a %s", whole ? "whole number" : "number");
    const bool limited = param->min != 0 || param->max != 0;
    if (limited && (json->valuedouble < param->min || json->valuedouble > param->max))
        return error_set(err, ERROR_INVALID, "must be from %.15g to %.15g, got %.15g", param->min,
                         param->max, json->valuedouble);
    return true;
}

static bool read_choice(const kb_param *param, const cJSON *json, kb_value *value, kb_error *err)
{
    for (int64_t i = 0; param->choices[i]; i++) {
        if (text_equal(param->choices[i], cJSON_GetStringValue(json))) {
            value->integer = i;
            value->text = param->choices[i];
            return true;
        }
    }
    return error_set(err, ERROR_INVALID, "is not one of its choices");
}

static bool read_list(const kb_param *param, const cJSON *json, kb_value *value, kb_error *err)
{
    if (!cJSON_IsArray(json))
        return error_set(err, ERROR_INVALID, "must be a list of whole numbers");
    int64_t *list = alloc_zeroed((size_t)cJSON_GetArraySize(json), sizeof *list);
    value->list = list;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json) {
        if (!read_number(param, entry, err))
            return false;
        list[value->list_length++] = (int64_t)entry->valuedouble;
    }
    return true;
}

static bool read_value(const kb_param *param, const cJSON *json, kb_value *value, kb_error *err)
{
    value->given = true;
    switch (param->type) {
    case KB_INT:
    case KB_FLOAT:
        if (!read_number(param, json, err))
            return false;
        value->real = json->valuedouble;
        value->integer = param->type == KB_INT ? (int64_t)json->valuedouble : 0;
        return true;
    case KB_BOOL:
        value->integer = cJSON_IsTrue(json);
        return cJSON_IsBool(json) || error_set(err, ERROR_INVALID, "must be true or false");
    case KB_CHOICE:
        return read_choice(param, json, value, err);
    default:
        return read_list(param, json, value, err);
    }
}

static bool read_text(const kb_param *param, const char *text, kb_value *value, kb_error *err)
{
    cJSON *json = json_parse(text);
    const bool ok = json ? read_value(param, json, value, err)
                         : error_set(err, ERROR_INVALID, "%s is not JSON", text);
    cJSON_Delete(json);
    return ok;
}

static bool check_declared_value(const kb_param *param, const char *field, const char *text,
                                 kb_error *err)
{
    kb_value value = {0};
    const bool ok = !text || read_text(param, text, &value, err) ||
                    error_prefix(err, "param \"%s\": %s", param->name, field);
    free((void *)value.list);
    return ok;
}

bool params_check_declaration(const kb_param *param, kb_error *err)
{
    if ((unsigned)param->type > KB_INT_LIST)
        return error_set(err, ERROR_INVALID, "param \"%s\" has an unknown type", param->name);
    if (param->type == KB_CHOICE && !(param->choices && param->choices[0]))
        return error_set(err, ERROR_INVALID, "param \"%s\" has no choices", param->name);
    if (param->min > param->max)
        return error_set(err, ERROR_INVALID, "param \"%s\" has a min above its max", param->name);
    return check_declared_value(param, "default_json", param->default_json, err) &&
           check_declared_value(param, "earlier_json", param->earlier_json, err);
}

static bool is_declared(const kb_param *params, const char *name)
{
    while (params->name && !text_equal(params->name, name))
        params++;
    return params->name != NULL;
}

bool params_read(const kb_param *params, const cJSON *given, kb_value values[KB_MAX_PARAMS],
                 kb_error *err)
{
    const cJSON *member;
    cJSON_ArrayForEach (member, given)
        if (!is_declared(params, member->string) && !text_equal(member->string, VALUES_PARAM))
            return error_set(err, ERROR_INVALID, "the operator has no param \"%s\"",
                             member->string ? member->string : "");
    for (size_t i = 0; params[i].name; i++) {
        const kb_param *param = &params[i];
        const cJSON *json = json_get(given, param->name);
        const bool ok = json ? read_value(param, json, &values[i], err)
                        : param->default_json
                            ? read_text(param, param->default_json, &values[i], err)
                        : param->optional ? true
                                          : error_set(err, ERROR_INVALID, "must be given");
        if (!ok)
            return error_prefix(err, "param \"%s\"", param->name);
    }
    return true;
}

void params_release(kb_value values[KB_MAX_PARAMS])
{
    for (size_t i = 0; i < KB_MAX_PARAMS; i++)
        free((void *)values[i].list);
}
