#include "suite/rule.h"

#include <string.h>

#include "base/condition.h"
#include "base/text.h"
#include "suite/catalog.h"
#include "suite/grid.h"
#include "suite/settings.h"

#define ANY_VALUE (JSONC_STRING | JSONC_NUMBER | JSONC_BOOL | JSONC_ARRAY)

static const jsonc_field rule_fields[] = {
    {"when", JSONC_OBJECT, false},
    {"why", JSONC_STRING, false},
    SETTINGS_FIELDS,
    {0},
};

static const jsonc_field script_rule_fields[] = {
    {"when", JSONC_OBJECT, false},
    {"why", JSONC_STRING, false},
    CALL_SETTINGS_FIELDS,
    {0},
};

static const jsonc_field comparisons[] = {
    {"==", ANY_VALUE, false},
    {"!=", ANY_VALUE, false},
    {"<", JSONC_NUMBER, false},
    {"<=", JSONC_NUMBER, false},
    {">", JSONC_NUMBER, false},
    {">=", JSONC_NUMBER, false},
    {0},
};

static bool is_equality(const cJSON *comparison)
{
    return comparison->string[0] == '=' || comparison->string[0] == '!';
}

static bool check_name(const jsonc *doc, const char *key, const cJSON *name, const cJSON *op,
                       kb_error *err)
{
    return !op || text_equal(key, "device") || catalog_impl(op, name->valuestring, err) ||
           jsonc_locate(doc, name, err);
}

/* A script's params are not known before it runs. */
static bool is_script_param(const char *key, const cJSON *op)
{
    return !op && !text_equal(key, "impl") && !text_equal(key, "device");
}

/* `node` is what the param, `impl` or `device` under `key` is to equal: a value, or a list. */
static bool check_values(const jsonc *doc, const char *key, const cJSON *node, const cJSON *op,
                         kb_error *err)
{
    if (is_script_param(key, op))
        return jsonc_check_type(doc, node, ANY_VALUE, err);
    const cJSON *param = catalog_param(op, key, NULL);
    if (param)
        return grid_check_values(doc, op, param, node, err);
    if (!jsonc_check_type(doc, node, JSONC_STRING | JSONC_STRINGS, err))
        return false;
    if (cJSON_IsString(node))
        return check_name(doc, key, node, op, err);
    for (const cJSON *name = node->child; name; name = name->next) {
        if (!check_name(doc, key, name, op, err))
            return false;
    }
    return node->child || jsonc_error(doc, node, err, "an empty list matches no case");
}

static bool check_condition(const jsonc *doc, const cJSON *condition, const cJSON *op,
                            kb_error *err)
{
    const char *key = condition->string;
    const cJSON *param = catalog_param(op, key, err);
    if (op && !param && !text_equal(key, "impl") && !text_equal(key, "device")) {
        const kb_error unknown = *err;
        return jsonc_error(doc, condition, err, "%s A rule can also match impl and device.",
                           unknown.message);
    }
    if (!cJSON_IsObject(condition))
        return check_values(doc, key, condition, op, err);
    if (!jsonc_check_object(doc, condition, comparisons, err))
        return false;
    const char *type = json_string(param, "type");
    const bool is_number =
        is_script_param(key, op) || text_equal(type, "int") || text_equal(type, "float");
    for (const cJSON *comparison = condition->child; comparison; comparison = comparison->next) {
        if (is_equality(comparison) && !check_values(doc, key, comparison, op, err))
            return false;
        if (!is_equality(comparison) && !is_number)
            return jsonc_error(doc, comparison, err, "\"%s\" is not a number", key);
    }
    return condition->child ||
           jsonc_error(doc, condition, err, "needs one of ==, !=, <, <=, > and >=");
}

bool rule_check(const jsonc *doc, const cJSON *rule, const cJSON *op, kb_error *err)
{
    if (!jsonc_check_object(doc, rule, op ? rule_fields : script_rule_fields, err) ||
        !settings_check(doc, rule, op, err))
        return false;
    const cJSON *when = json_get(rule, "when"), *condition;
    cJSON_ArrayForEach (condition, when) {
        if (!check_condition(doc, condition, op, err))
            return false;
    }
    return cJSON_GetArraySize(rule) > (when ? 1 : 0) ||
           jsonc_error(doc, rule, err, "this rule sets nothing");
}

bool rule_names_target(const cJSON *names, const suite_target *target)
{
    if (cJSON_IsString(names))
        return suite_target_is(target, names->valuestring);
    for (const cJSON *name = names->child; name; name = name->next) {
        if (suite_target_is(target, name->valuestring))
            return true;
    }
    return false;
}

bool rule_fits_target(const cJSON *condition, const suite_target *target)
{
    if (!cJSON_IsObject(condition))
        return rule_names_target(condition, target);
    for (const cJSON *comparison = condition->child; comparison; comparison = comparison->next) {
        if (rule_names_target(comparison, target) != (comparison->string[0] == '='))
            return false;
    }
    return true;
}

bool rule_matches(const cJSON *rule, const cJSON *op, const char *impl, const cJSON *params,
                  const suite_target *target)
{
    const cJSON impl_name = {.type = cJSON_String, .valuestring = (char *)impl}, *condition;
    cJSON_ArrayForEach (condition, json_get(rule, "when")) {
        const char *key = condition->string;
        if (!(catalog_param(op, key, NULL) ? condition_holds(condition, json_get(params, key))
              : text_equal(key, "impl")    ? condition_holds(condition, &impl_name)
                                           : !target || rule_fits_target(condition, target)))
            return false;
    }
    return true;
}
