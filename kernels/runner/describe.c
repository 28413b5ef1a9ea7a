#include "runner/describe.h"

#include "base/text.h"
#include "runner/registry.h"

static cJSON *describe_names(const char *const *names)
{
    cJSON *list = cJSON_CreateArray();
    for (; *names; names++)
        json_append_string(list, *names);
    return list;
}

cJSON *describe_kinds(uint32_t kinds)
{
    cJSON *list = cJSON_CreateArray();
    if (kinds & KB_HOST)
        json_append_string(list, "host");
    if (kinds & KB_CUDA)
        json_append_string(list, "cuda");
    return list;
}

static cJSON *describe_param(const kb_param *param)
{
    static const char *const type_names[] = {"int", "float", "bool", "choice", "int_list"};
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "name", param->name);
    json_set_string(json, "type", type_names[param->type]);
    json_set_known_string(json, "summary", param->summary);
    if (param->default_json)
        json_set(json, "default", json_parse(param->default_json));
    if (param->earlier_json)
        json_set(json, "earlier", json_parse(param->earlier_json));
    if (param->optional)
        json_set_bool(json, "optional", true);
    if (param->type == KB_CHOICE)
        json_set(json, "choices", describe_names(param->choices));
    if (param->min != 0 || param->max != 0) {
        json_set_number(json, "min", param->min);
        json_set_number(json, "max", param->max);
    }
    return json;
}

static void set_plugin(cJSON *object, int plugin)
{
    if (plugin != NO_PLUGIN)
        json_set_integer(object, "plugin", plugin);
}

static cJSON *describe_impl(const registered_impl *entry)
{
    const kb_impl *impl = &entry->impl;
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "name", impl->name);
    json_set(json, "kinds", describe_kinds(impl->kinds));
    json_set_bool(json, "deterministic", impl->deterministic);
    json_set_known_string(json, "renamed_from", impl->renamed_from);
    set_plugin(json, entry->plugin);
    return json;
}

static cJSON *describe_operator(const kb_operator *op)
{
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "name", op->name);
    json_set_known_string(json, "summary", op->summary);
    json_set_known_string(json, "renamed_from", op->renamed_from);
    set_plugin(json, registry_plugin_of(op));
    json_set(json, "tensors", describe_names(op->tensors));
    cJSON *params = json_array_at(json, "params"), *impls = json_array_at(json, "impls");
    for (const kb_param *param = op->params; param->name; param++)
        json_append(params, describe_param(param));
    const registered_impl *entry;
    for (size_t i = 0; (entry = registry_impl_at(i)) != NULL; i++)
        if (text_equal(entry->impl.operator_name, op->name))
            json_append(impls, describe_impl(entry));
    return json;
}

cJSON *describe_operators(void)
{
    cJSON *list = cJSON_CreateArray();
    const kb_operator *op;
    for (size_t i = 0; (op = registry_operator_at(i)) != NULL; i++)
        json_append(list, describe_operator(op));
    return list;
}
