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
    {JSONC_STRING, "a string"},    {JSONC_NUMBER, "a number"}, {JSONC_INTEGER, "a whole number"},
    {JSONC_BOOL, "true or false"}, {JSONC_ARRAY, "a list"},    {JSONC_STRINGS, "a list of strings"},
    {JSONC_OBJECT, "an object"},   {JSONC_NULL, "null"},
};

bool jsonc_error(const jsonc *doc, const cJSON *node, kb_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *cause = text_vformat(format, args);
    va_end(args);
    error_set(err, ERROR_INVALID, "%s", cause);
    free(cause);
    return jsonc_locate(doc, node, err);
}

static unsigned types_of(const cJSON *node)
{
    if (cJSON_IsString(node))
        return JSONC_STRING;
    if (cJSON_IsNumber(node))
        return json_is_integer(node) ? JSONC_NUMBER | JSONC_INTEGER : JSONC_NUMBER;
    if (cJSON_IsBool(node))
        return JSONC_BOOL;
    if (cJSON_IsArray(node))
        return JSONC_ARRAY;
    return cJSON_IsObject(node) ? JSONC_OBJECT : JSONC_NULL;
}

static void append_type_names(text_buffer *out, unsigned types)
{
    for (size_t i = 0, named = 0; i < COUNT_OF(type_names); i++) {
        if (types & type_names[i].type)
            text_appendf(out, "%s%s", named++ ? " or " : "", type_names[i].name);
    }
}

bool jsonc_check_type(const jsonc *doc, const cJSON *node, unsigned types, kb_error *err)
{
    const unsigned found = types_of(node);
    if (found & types)
        return true;
    if (found == JSONC_ARRAY && (types & JSONC_STRINGS)) {
        for (const cJSON *item = node->child; item; item = item->next) {
            if (!jsonc_check_type(doc, item, JSONC_STRING, err))
                return false;
        }
        return true;
    }
    text_buffer cause = {0};
    append_type_names(&cause, types);
    text_appendf(&cause, ", got ");
    if (found & (JSONC_ARRAY | JSONC_OBJECT)) {
        append_type_names(&cause, found);
    } else {
        char shown[80], *printed = json_print(node);
        text_copy(shown, sizeof shown, printed);
        text_appendf(&cause, "%s", shown);
        free(printed);
    }
    jsonc_error(doc, node, err, "must be %s", cause.data);
    free(cause.data);
    return false;
}

static bool check_member(const jsonc *doc, const cJSON *member, const jsonc_field *fields,
                         kb_error *err)
{
    for (const jsonc_field *field = fields; field->key; field++) {
        if (text_equal(field->key, member->string))
            return jsonc_check_type(doc, member, field->types, err);
    }
    name_search search = {.wanted = member->string};
    for (const jsonc_field *field = fields; field->key; field++)
        name_search_offer(&search, field->key);
    name_search_fail(&search, "key", ERROR_INVALID, err);
    return jsonc_locate(doc, member, err);
}

bool jsonc_check_object(const jsonc *doc, const cJSON *node, const jsonc_field *fields,
                        kb_error *err)
{
    if (!jsonc_check_type(doc, node, JSONC_OBJECT, err))
        return false;
    for (const cJSON *member = node->child; member; member = member->next) {
        if (!check_member(doc, member, fields, err))
            return false;
    }
    for (const jsonc_field *field = fields; field->key; field++) {
        if (field->required && !json_get(node, field->key))
            return jsonc_error(doc, node, err, "\"%s\" is required", field->key);
    }
    return true;
}

bool jsonc_check_choice(const jsonc *doc, const cJSON *node, const char *what,
                        const char *const *choices, kb_error *err)
{
    if (!jsonc_check_type(doc, node, JSONC_STRING, err))
        return false;
    name_search search = {.wanted = node->valuestring};
    for (const char *const *choice = choices; *choice; choice++) {
        if (text_equal(*choice, node->valuestring))
            return true;
        name_search_offer(&search, *choice);
    }
    name_search_fail(&search, what, ERROR_INVALID, err);
    return jsonc_locate(doc, node, err);
}

bool jsonc_size(const jsonc *doc, const cJSON *node, int64_t *bytes, kb_error *err)
{
    if (!jsonc_check_type(doc, node, JSONC_STRING | JSONC_INTEGER, err))
        return false;
    if (cJSON_IsString(node))
        return quantity_parse_size(node->valuestring, bytes, err) || jsonc_locate(doc, node, err);
    *bytes = (int64_t)node->valuedouble;
    return *bytes >= 0 || jsonc_error(doc, node, err, "a size cannot be negative");
}
