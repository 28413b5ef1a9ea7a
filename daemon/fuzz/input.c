#include "fuzz/input.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "model/case.h"
#include "suite/catalog.h"
#include "util/strv.h"

fuzz_input fuzz_input_of(const cJSON *base, const cJSON *op, uint32_t seed)
{
    fuzz_input input = {.base = base, .params = json_copy(case_read(base).params), .seed = seed};
    /* If the operator declares its own param of this name, that has a type and stays among the
     * params. */
    if (!json_get(catalog_param(op, VALUES_PARAM, NULL), "type")) {
        values_parse(json_string(input.params, VALUES_PARAM), &input.values, &(kb_error){0});
        cJSON_DeleteItemFromObjectCaseSensitive(input.params, VALUES_PARAM);
    }
    return input;
}

fuzz_input fuzz_input_copy(const fuzz_input *input)
{
    fuzz_input copy = *input;
    copy.params = json_copy(input->params);
    return copy;
}

void fuzz_input_free(fuzz_input *input)
{
    cJSON_Delete(input->params);
    input->params = NULL;
}

static cJSON *all_params(const fuzz_input *input)
{
    cJSON *params = json_copy(input->params);
    char *values = values_text(&input->values);
    if (*values)
        json_set_string(params, VALUES_PARAM, values);
    free(values);
    json_sort_keys(params);
    return params;
}

cJSON *fuzz_input_case(const fuzz_input *input)
{
    cJSON *definition = cJSON_CreateObject();
    json_copy_fields(
        definition, input->base,
        STRV("operator", "impl", "settings", "timeout_s", "prepare_timeout_s", "unsupported"));
    json_set(definition, "params", all_params(input));
    cJSON *settings = json_object_at(definition, "settings");
    json_set_integer(definition, "seed", input->seed);
    cJSON_DeleteItemFromObjectCaseSensitive(settings, "min_free_bytes"); /* for the suite's size */
    return definition;
}

cJSON *fuzz_input_row(const fuzz_input *input, const cJSON *op, const char *device_kind)
{
    const bench_case base = case_read(input->base);
    cJSON *row = cJSON_CreateObject(), *params = all_params(input);
    json_set_string(row, "operator", base.operator_name);
    json_append_string(json_array_at(row, "impls"), base.impl);
    json_append_string(json_array_at(row, "devices"), device_kind);
    cJSON *given = json_object_at(row, "params");
    for (const cJSON *value = params->child; value; value = value->next) {
        if (!json_same_value(value, json_get(catalog_param(op, value->string, NULL), "default")))
            json_set(given, value->string, json_copy(value));
    }
    json_copy_fields(row, base.settings, STRV("tolerance"));
    if (!json_bool(base.settings, "graph", true))
        json_set_bool(row, "graph", false);
    cJSON_Delete(params);
    return row;
}

number_params number_params_of(const cJSON *op)
{
    static const char *const type_names[] = {"int", "int_list", "float"};
    /* Python operators report this value for a limit that they left out. */
    const double no_limit = 0x1p53;
    number_params found = {0};
    const cJSON *param;
    cJSON_ArrayForEach (param, json_get(op, "params")) {
        const double min = json_number(param, "min", -no_limit),
                     max = json_number(param, "max", no_limit);
        for (size_t i = 0; i < COUNT_OF(type_names) && found.count < COUNT_OF(found.items); i++) {
            if (text_equal(json_string(param, "type"), type_names[i]))
                found.items[found.count++] = (number_param){
                    json_string(param, "name"), (number_type)i, min > -no_limit ? min : -INFINITY,
                    max < no_limit ? max : INFINITY};
        }
    }
    return found;
}

double number_param_floor(const number_param *param, double current)
{
    return isfinite(param->min) ? ceil(param->min) : fmin(1, current);
}

bool fuzz_input_scale(fuzz_input *input, const number_param *param, double factor)
{
    cJSON *given = param->type == NUMBER_FLOAT ? NULL : json_get(input->params, param->name);
    bool changed = false;
    for (cJSON *entry = cJSON_IsArray(given) ? given->child : given; entry;
         entry = entry == given ? NULL : entry->next) {
        const double before = entry->valuedouble;
        if (before < 1)
            continue;
        const double least = fmax(1, number_param_floor(param, before));
        cJSON_SetNumberHelper(entry, floor(fmin(param->max, fmax(least, before * factor))));
        changed |= entry->valuedouble != before;
    }
    return changed;
}
