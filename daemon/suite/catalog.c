#include "suite/catalog.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/values.h"
#include "util/jsonc.h"
#include "util/names.h"
#include "util/strv.h"

struct catalog {
    cJSON *operators, *kinds;
};

catalog *catalog_new(cJSON *operators, cJSON *kinds)
{
    catalog *cat = alloc_zeroed(1, sizeof *cat);
    *cat = (catalog){operators, kinds};
    return cat;
}

void catalog_free(catalog *cat)
{
    if (!cat)
        return;
    cJSON_Delete(cat->operators);
    cJSON_Delete(cat->kinds);
    free(cat);
}

const cJSON *catalog_operators(const catalog *cat)
{
    return cat->operators;
}

/* An entry is a name, or an object that has one. */
static const char *name_of(const cJSON *entry)
{
    return cJSON_IsString(entry) ? entry->valuestring : json_string(entry, "name");
}

static const cJSON *find_named(const cJSON *list, const char *name, const char *what, kb_error *err)
{
    const cJSON *entry;
    cJSON_ArrayForEach (entry, list) {
        if (text_equal(name_of(entry), name))
            return entry;
    }
    if (!err)
        return NULL;
    name_search search = {.wanted = name};
    cJSON_ArrayForEach (entry, list) {
        if (text_equal(json_string(entry, "renamed_from"), name)) {
            error_set(err, ERROR_INVALID, "the %s \"%s\" is now called \"%s\"", what, name,
                      name_of(entry));
            return NULL;
        }
        name_search_offer(&search, name_of(entry));
    }
    name_search_fail(&search, what, ERROR_INVALID, err);
    return NULL;
}

bool catalog_has_kind(const catalog *cat, const char *kind)
{
    return find_named(cat->kinds, kind, "kind", NULL) != NULL;
}

const cJSON *catalog_operator(const catalog *cat, const char *name, kb_error *err)
{
    return find_named(cat->operators, name, "operator", err);
}

const cJSON *catalog_impl(const cJSON *op, const char *name, kb_error *err)
{
    return find_named(json_get(op, "impls"), name, "impl", err);
}

static const cJSON values_param = {.type = cJSON_Object};

const cJSON *catalog_param(const cJSON *op, const char *name, kb_error *err)
{
    if (text_equal(name, VALUES_PARAM)) {
        const cJSON *own = find_named(json_get(op, "params"), name, "param", NULL);
        return own ? own : &values_param;
    }
    return find_named(json_get(op, "params"), name, "param", err);
}

bool catalog_has_output(const cJSON *op, const char *name, kb_error *err)
{
    /* Which tensors are outputs depends on the params, so the runner checks that. */
    return find_named(json_get(op, "tensors"), name, "output", err) != NULL;
}

bool catalog_impl_runs_on(const cJSON *impl, const char *kind)
{
    return find_named(json_get(impl, "kinds"), kind, "kind", NULL) != NULL;
}

static bool has_type(const cJSON *value, unsigned types, kb_error *err)
{
    /* Without its key, since the caller names the place. */
    cJSON unnamed = *value;
    unnamed.string = NULL;
    return jsonc_check_type(NULL, &unnamed, types, err);
}

static bool check_number(const cJSON *param, const cJSON *value, unsigned type, kb_error *err)
{
    if (!has_type(value, type, err))
        return false;
    const double number = value->valuedouble, min = json_number(param, "min", -INFINITY),
                 max = json_number(param, "max", INFINITY);
    if (number < min)
        return error_set(err, ERROR_INVALID, "must be at least %.15g, got %.15g", min, number);
    if (number > max)
        return error_set(err, ERROR_INVALID, "must be at most %.15g, got %.15g", max, number);
    return true;
}

static bool check_changes(const cJSON *op, const cJSON *value, kb_error *err)
{
    value_changes changes;
    bool ok = has_type(value, JSONC_STRING, err) && values_parse(value->valuestring, &changes, err);
    for (size_t i = 0; ok && i < changes.count; i++)
        ok = find_named(json_get(op, "tensors"), changes.items[i].tensor, "tensor", err) != NULL;
    return ok;
}

bool catalog_check_value(const cJSON *op, const cJSON *param, const cJSON *value, kb_error *err)
{
    if (param == &values_param)
        return check_changes(op, value, err);
    const char *type = json_string(param, "type");
    if (text_equal(type, "bool"))
        return has_type(value, JSONC_BOOL, err);
    if (text_equal(type, "choice"))
        return has_type(value, JSONC_STRING, err) &&
               find_named(json_get(param, "choices"), value->valuestring, "choice", err);
    if (text_equal(type, "float"))
        return check_number(param, value, JSONC_NUMBER, err);
    if (!text_equal(type, "int_list"))
        return check_number(param, value, JSONC_INTEGER, err);
    if (!has_type(value, JSONC_ARRAY, err))
        return false;
    for (const cJSON *entry = value->child; entry; entry = entry->next) {
        if (!check_number(param, entry, JSONC_INTEGER, err))
            return false;
    }
    return value->child || error_set(err, ERROR_INVALID, "must have at least one entry");
}

cJSON *catalog_resolve(const cJSON *op, const cJSON *given, kb_error *err)
{
    const cJSON *value, *param;
    cJSON_ArrayForEach (value, given) {
        param = catalog_param(op, value->string, err);
        if (!param)
            return NULL;
        if (!catalog_check_value(op, param, value, err)) {
            error_prefix(err, "%s", value->string);
            return NULL;
        }
    }
    cJSON *resolved = cJSON_CreateObject();
    cJSON_ArrayForEach (param, json_get(op, "params")) {
        value = json_get(given, name_of(param));
        if (!value)
            value = json_get(param, "default");
        if (value) {
            json_set(resolved, name_of(param), json_copy(value));
        } else if (!json_bool(param, "optional", false)) {
            error_set(err, ERROR_INVALID,
                      "the param \"%s\" of %s has no default, so it must be given", name_of(param),
                      name_of(op));
            cJSON_Delete(resolved);
            return NULL;
        }
    }
    const char *changes = json_string(given, VALUES_PARAM);
    if (changes && *changes)
        json_set_string(resolved, VALUES_PARAM, changes);
    json_sort_keys(resolved);
    return resolved;
}

static const cJSON *find_by_either_name(const cJSON *list, const char *name)
{
    const cJSON *entry = find_named(list, name, "name", NULL);
    if (entry || !name)
        return entry;
    cJSON_ArrayForEach (entry, list) {
        if (text_equal(json_string(entry, "renamed_from"), name))
            return entry;
    }
    return NULL;
}

static const char *first_name(const cJSON *entry, const char *name)
{
    const char *former = json_string(entry, "renamed_from");
    return former ? former : name;
}

cJSON *catalog_identity(const catalog *cat, const char *operator_name, const char *impl_name,
                        const cJSON *params)
{
    const cJSON *op = cat ? find_by_either_name(cat->operators, operator_name) : NULL;
    const cJSON *impl = find_by_either_name(json_get(op, "impls"), impl_name), *value;
    cJSON *identity = cJSON_CreateObject();
    json_set_string(identity, "operator", first_name(op, operator_name));
    json_set_string(identity, "impl", first_name(impl, impl_name));
    cJSON *kept = json_object_at(identity, "params");
    cJSON_ArrayForEach (value, params) {
        const cJSON *earlier = json_get(catalog_param(op, value->string, NULL), "earlier");
        if (!earlier || !json_same_value(earlier, value))
            json_set(kept, value->string, json_copy(value));
    }
    json_sort_keys(kept);
    return identity;
}

/* What is built in is always loaded. */
static bool is_loaded_by(const cJSON *plugins, const cJSON *declared)
{
    const cJSON *own = json_get(declared, "plugin"), *plugin;
    cJSON_ArrayForEach (plugin, plugins) {
        if (cJSON_Compare(plugin, own, true))
            return true;
    }
    return !own;
}

/* A plug-in cannot be loaded without the operators of all its impls. */
static void add_plugin_of(const catalog *cat, const cJSON *declared, cJSON *plugins)
{
    if (is_loaded_by(plugins, declared))
        return;
    const cJSON *own = json_append(plugins, json_copy(json_get(declared, "plugin"))), *op, *impl;
    cJSON_ArrayForEach (op, cat->operators) {
        cJSON_ArrayForEach (impl, json_get(op, "impls")) {
            if (cJSON_Compare(json_get(impl, "plugin"), own, true))
                add_plugin_of(cat, op, plugins);
        }
    }
}

static cJSON *plugins_without(const catalog *cat, const cJSON *op, const cJSON *kept,
                              const cJSON *left_out)
{
    cJSON *plugins = cJSON_CreateArray();
    add_plugin_of(cat, op, plugins);
    add_plugin_of(cat, kept, plugins);
    if (!is_loaded_by(plugins, left_out))
        return plugins;
    cJSON_Delete(plugins);
    return NULL;
}

cJSON *catalog_reference_plugins(const catalog *cat, const cJSON *op, const cJSON *impl,
                                 const cJSON *baseline)
{
    if (!json_bool(op, "python_reference", false))
        return NULL;
    if (json_get(op, "file")) {
        if (text_equal(json_string(op, "file"), json_string(impl, "file")))
            return NULL;
        cJSON *imported = cJSON_CreateObject();
        json_copy_fields(imported, op, STRV("plugin", "file"));
        return imported;
    }
    cJSON *plugins = baseline ? plugins_without(cat, op, baseline, impl) : NULL;
    return plugins || impl == baseline ? plugins : plugins_without(cat, op, op, impl);
}

cJSON *catalog_plugins_without_rivals(const catalog *cat, const cJSON *op, const cJSON *impl)
{
    cJSON *plugins = NULL;
    for (const cJSON *rival = json_get(op, "impls")->child; rival && !plugins; rival = rival->next)
        plugins = plugins_without(cat, op, impl, rival);
    return plugins;
}
