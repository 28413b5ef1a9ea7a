#include "exec/runner/described.h"

#include "util/jsonc.h"

#define VALUE_TYPES (JSONC_NUMBER | JSONC_BOOL | JSONC_STRING | JSONC_ARRAY)

static const jsonc_field operator_fields[] = {
    {"name", JSONC_STRING, true},          {"summary", JSONC_STRING, false},
    {"renamed_from", JSONC_STRING, false}, {"plugin", JSONC_NUMBER, false},
    {"file", JSONC_STRING, false},         {"python_reference", JSONC_BOOL, false},
    {"tensors", JSONC_STRINGS, true},      {"params", JSONC_ARRAY, true},
    {"impls", JSONC_ARRAY, true},          {0},
};

static const jsonc_field param_fields[] = {
    {"name", JSONC_STRING, true},
    {"type", JSONC_STRING, true},
    {"summary", JSONC_STRING, false},
    {"default", VALUE_TYPES, false},
    {"earlier", VALUE_TYPES, false},
    {"optional", JSONC_BOOL, false},
    {"choices", JSONC_STRINGS, false},
    /* An infinite limit is printed as null. */
    {"min", JSONC_NUMBER | JSONC_NULL, false},
    {"max", JSONC_NUMBER | JSONC_NULL, false},
    {0},
};

static const jsonc_field impl_fields[] = {
    {"name", JSONC_STRING, true},
    {"kinds", JSONC_STRINGS, true},
    {"deterministic", JSONC_BOOL, false},
    {"renamed_from", JSONC_STRING, false},
    {"plugin", JSONC_NUMBER, false},
    {"file", JSONC_STRING, false},
    {0},
};

static bool check_each(const cJSON *list, const jsonc_field *fields, kb_error *err)
{
    for (const cJSON *item = list->child; item; item = item->next)
        if (!jsonc_check_object(NULL, item, fields, err))
            return false;
    return true;
}

bool described_check(const cJSON *operators, kb_error *err)
{
    bool ok = cJSON_IsArray(operators) ? check_each(operators, operator_fields, err)
                                       : error_set(err, ERROR_INVALID, "the runner listed none");
    for (const cJSON *op = ok ? operators->child : NULL; ok && op; op = op->next)
        ok = check_each(json_get(op, "params"), param_fields, err) &&
             check_each(json_get(op, "impls"), impl_fields, err);
    return ok || error_prefix(err, "the runner broke the protocol");
}
