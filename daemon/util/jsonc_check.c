/* The half of jsonc.h that judges meaning: types, keys, choices and sizes. */
#include "util/jsonc.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "util/names.h"
#include "util/quantity.h"

static const struct {
    unsigned type;
    const char *name;
} type_names[] = {
    {DOCUMENT_STRING, "a string"},        {DOCUMENT_NUMBER, "a number"},
    {DOCUMENT_INTEGER, "a whole number"}, {DOCUMENT_BOOL, "true or false"},
    {DOCUMENT_ARRAY, "a list"},           {DOCUMENT_STRINGS, "a list of strings"},
    {DOCUMENT_OBJECT, "an object"},       {DOCUMENT_NULL, "null"},
};

bool document_error(const document *doc, const cJSON *node, kb_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *cause = text_vformat(format, args);
    va_end(args);
    error_set(err, ERROR_INVALID, "%s", cause);
    free(cause);
    return document_locate(doc, node, err);
}

static unsigned types_of(const cJSON *node)
{
    if (cJSON_IsString(node))
        return DOCUMENT_STRING;
    if (cJSON_IsNumber(node))
        return json_is_integer(node) ? DOCUMENT_NUMBER | DOCUMENT_INTEGER : DOCUMENT_NUMBER;
    if (cJSON_IsBool(node))
        return DOCUMENT_BOOL;
    if (cJSON_IsArray(node))
        return DOCUMENT_ARRAY;
    return cJSON_IsObject(node) ? DOCUMENT_OBJECT : DOCUMENT_NULL;
}

static void append_type_names(text_buffer *out, unsigned types)
{
    for (size_t i = 0, named = 0; i < COUNT_OF(type_names); i++) {
        if (types & type_names[i].type)
            text_appendf(out, "%s%s", named++ ? " or " : "", type_names[i].name);
    }
}

bool document_check_type(const document *doc, const cJSON *node, unsigned types, kb_error *err)
{
    const unsigned found = types_of(node);
    if (found & types)
        return true;
    if (found == DOCUMENT_ARRAY && (types & DOCUMENT_STRINGS)) {
        for (const cJSON *item = node->child; item; item = item->next) {
            if (!document_check_type(doc, item, DOCUMENT_STRING, err))
                return false;
        }
        return true;
    }
    text_buffer cause = {0};
    append_type_names(&cause, types);
    text_appendf(&cause, ", got ");
    if (found & (DOCUMENT_ARRAY | DOCUMENT_OBJECT)) {
        append_type_names(&cause, found);
    } else {
        char shown[80], *printed = json_print(node);
        text_copy(shown, sizeof shown, printed);
        text_appendf(&cause, "%s", shown);
        free(printed);
    }
    document_error(doc, node, err, "must be %s", cause.data);
    free(cause.data);
    return false;
}

static bool check_member(const document *doc, const cJSON *member, const document_field *fields,
                         kb_error *err)
{
    for (const document_field *field = fields; field->key; field++) {
        if (text_equal(field->key, member->string))
            return document_check_type(doc, member, field->types, err);
    }
    name_search search = {.wanted = member->string};
    for (const document_field *field = fields; field->key; field++)
        name_search_offer(&search, field->key);
    name_search_fail(&search, "key", ERROR_INVALID, err);
    return document_locate(doc, member, err);
}

bool document_check_object(const document *doc, const cJSON *node, const document_field *fields,
                           kb_error *err)
{
    if (!document_check_type(doc, node, DOCUMENT_OBJECT, err))
        return false;
    for (const cJSON *member = node->child; member; member = member->next) {
        if (!check_member(doc, member, fields, err))
            return false;
    }
    for (const document_field *field = fields; field->key; field++) {
        if (field->required && !json_get(node, field->key))
            return document_error(doc, node, err, "\"%s\" is required", field->key);
    }
    return true;
}

bool document_check_choice(const document *doc, const cJSON *node, const char *what,
                           const char *const *choices, kb_error *err)
{
    if (!document_check_type(doc, node, DOCUMENT_STRING, err))
        return false;
    name_search search = {.wanted = node->valuestring};
    for (const char *const *choice = choices; *choice; choice++) {
        if (text_equal(*choice, node->valuestring))
            return true;
        name_search_offer(&search, *choice);
    }
    name_search_fail(&search, what, ERROR_INVALID, err);
    return document_locate(doc, node, err);
}

bool document_size(const document *doc, const cJSON *node, int64_t *bytes, kb_error *err)
{
    if (!document_check_type(doc, node, DOCUMENT_STRING | DOCUMENT_INTEGER, err))
        return false;
    if (cJSON_IsString(node))
        return quantity_parse_size(node->valuestring, bytes, err) ||
               document_locate(doc, node, err);
    *bytes = (int64_t)node->valuedouble;
    return *bytes >= 0 || document_error(doc, node, err, "a size cannot be negative");
}
