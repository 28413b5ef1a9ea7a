#include "exec/described.h"

#include "util/jsonc.h"

#define VALUE_TYPES (DOCUMENT_NUMBER | DOCUMENT_BOOL | DOCUMENT_STRING | DOCUMENT_ARRAY)

static const document_field operator_fields[] = {
    {"name", DOCUMENT_STRING, true},
    {"summary", DOCUMENT_STRING, false},
    {"renamed_from", DOCUMENT_STRING, false},
    {"tensors", DOCUMENT_STRINGS, true},
    {"params", DOCUMENT_ARRAY, true},
    {"impls", DOCUMENT_ARRAY, true},
    {0},
};

static const document_field param_fields[] = {
    {"name", DOCUMENT_STRING, true},
    {"type", DOCUMENT_STRING, true},
    {"summary", DOCUMENT_STRING, false},
    {"default", VALUE_TYPES, false},
    {"earlier", VALUE_TYPES, false},
    {"optional", DOCUMENT_BOOL, false},
    {"choices", DOCUMENT_STRINGS, false},
    /* An infinite limit is printed as null. */
    {"min", DOCUMENT_NUMBER | DOCUMENT_NULL, false},
    {"max", DOCUMENT_NUMBER | DOCUMENT_NULL, false},
    {0},
};

static const document_field impl_fields[] = {
    {"name", DOCUMENT_STRING, true},
    {"kinds", DOCUMENT_STRINGS, true},
    {"deterministic", DOCUMENT_BOOL, false},
    {"renamed_from", DOCUMENT_STRING, false},
    {0},
};

static bool check_each(const cJSON *list, const document_field *fields, kb_error *err)
{
    for (const cJSON *item = list->child; item; item = item->next)
        if (!document_check_object(NULL, item, fields, err))
            return false;
    return true;
}

bool described_check(const cJSON *operators, kb_error *err)
{
    bool ok = cJSON_IsArray(operators) ? check_each(operators, operator_fields, err)
                                       : error_set(err, ERROR_INVALID, "it gave no list");
    for (const cJSON *op = ok ? operators->child : NULL; ok && op; op = op->next)
        ok = check_each(json_get(op, "params"), param_fields, err) &&
             check_each(json_get(op, "impls"), impl_fields, err);
    return ok || error_prefix(err, "the runner broke the protocol");
}
