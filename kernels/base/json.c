#include "base/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define MAX_EXACT_INTEGER 9007199254740992.0

cJSON *json_parse(const char *text)
{
    const char *end = NULL;
    return text ? cJSON_ParseWithLengthOpts(text, strlen(text) + 1, &end, true) : NULL;
}

/* cJSON's own printer drops the last bits of one double in six. */
static void print_number(text_buffer *out, double number)
{
    char digits[32] = "null";
    if (fabs(number) <= MAX_EXACT_INTEGER && number == floor(number)) {
        snprintf(digits, sizeof digits, "%lld", (long long)number);
    } else if (isfinite(number)) {
        for (int precision = 15; precision <= 17; precision++) {
            snprintf(digits, sizeof digits, "%.*g", precision, number);
            if (strtod(digits, NULL) == number)
                break;
        }
    }
    text_append(out, digits, strlen(digits));
}

/* Nearly every string needs no escapes, and cJSON would allocate twice to print it. */
static bool print_plain_string(text_buffer *out, const char *text)
{
    size_t length = 0;
    while ((unsigned char)text[length] >= ' ' && text[length] != '"' && text[length] != '\\')
        length++;
    if (text[length])
        return false;
    text_append(out, "\"", 1);
    text_append(out, text, length);
    text_append(out, "\"", 1);
    return true;
}

static void print_scalar(text_buffer *out, const cJSON *value)
{
    if (cJSON_IsString(value) && value->valuestring && print_plain_string(out, value->valuestring))
        return;
    char *text = alloc_checked(cJSON_PrintUnformatted(value));
    text_append(out, text, strlen(text));
    free(text);
}

static void print_value(text_buffer *out, const cJSON *value)
{
    if (cJSON_IsNumber(value)) {
        print_number(out, value->valuedouble);
        return;
    }
    const bool is_object = cJSON_IsObject(value);
    if (!is_object && !cJSON_IsArray(value)) {
        print_scalar(out, value);
        return;
    }
    text_append(out, is_object ? "{" : "[", 1);
    for (const cJSON *member = value->child; member; member = member->next) {
        if (member != value->child)
            text_append(out, ",", 1);
        if (is_object) {
            print_scalar(out, &(cJSON){.type = cJSON_String, .valuestring = member->string});
            text_append(out, ":", 1);
        }
        print_value(out, member);
    }
    text_append(out, is_object ? "}" : "]", 1);
}

char *json_print(const cJSON *value)
{
    if (!value)
        return text_dup("null");
    text_buffer out = {0};
    print_value(&out, value);
    return text_take(&out);
}

cJSON *json_copy(const cJSON *value)
{
    return value ? alloc_checked(cJSON_Duplicate(value, true)) : NULL;
}

cJSON *json_get(const cJSON *object, const char *key)
{
    /* cJSON's own lookup calls strcmp() for every member, which took a fifth of an import. */
    cJSON *member = key && cJSON_IsObject(object) ? object->child : NULL;
    while (member &&
           (!member->string || *member->string != *key || strcmp(member->string, key) != 0))
        member = member->next;
    return member;
}

const char *json_string(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_get(object, key));
}

double json_number(const cJSON *object, const char *key, double fallback)
{
    const cJSON *value = json_get(object, key);
    return value && cJSON_IsNumber(value) ? value->valuedouble : fallback;
}

bool json_is_integer(const cJSON *value)
{
    return value && cJSON_IsNumber(value) && fabs(value->valuedouble) <= MAX_EXACT_INTEGER &&
           value->valuedouble == floor(value->valuedouble);
}

int64_t json_integer(const cJSON *object, const char *key, int64_t fallback)
{
    const cJSON *value = json_get(object, key);
    return json_is_integer(value) ? (int64_t)value->valuedouble : fallback;
}

bool json_bool(const cJSON *object, const char *key, bool fallback)
{
    const cJSON *value = json_get(object, key);
    return cJSON_IsBool(value) ? cJSON_IsTrue(value) : fallback;
}

cJSON *json_set(cJSON *object, const char *key, cJSON *value)
{
    if (!value)
        value = alloc_checked(cJSON_CreateNull());
    if (json_get(object, key))
        cJSON_ReplaceItemInObjectCaseSensitive(object, key, value);
    else
        cJSON_AddItemToObject(object, key, value);
    return value;
}

static cJSON *clean_string(const char *text)
{
    char *clean = text_clean_utf8(text, strlen(text));
    cJSON *value = alloc_checked(cJSON_CreateString(clean));
    free(clean);
    return value;
}

void json_set_string(cJSON *object, const char *key, const char *text)
{
    json_set(object, key, text ? clean_string(text) : NULL);
}

void json_set_format(cJSON *object, const char *key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = text_vformat(format, args);
    va_end(args);
    json_set_string(object, key, text);
    free(text);
}

void json_set_number(cJSON *object, const char *key, double number)
{
    json_set(object, key, isfinite(number) ? cJSON_CreateNumber(number) : NULL);
}

void json_set_integer(cJSON *object, const char *key, int64_t number)
{
    json_set_number(object, key, (double)number);
}

void json_set_bool(cJSON *object, const char *key, bool value)
{
    json_set(object, key, cJSON_CreateBool(value));
}

void json_set_known_string(cJSON *object, const char *key, const char *text)
{
    if (text)
        json_set_string(object, key, text);
}

void json_set_known_number(cJSON *object, const char *key, double number)
{
    if (!isnan(number))
        json_set_number(object, key, number);
}

cJSON *json_array_at(cJSON *object, const char *key)
{
    cJSON *array = json_get(object, key);
    return cJSON_IsArray(array) ? array : json_set(object, key, cJSON_CreateArray());
}

cJSON *json_object_at(cJSON *object, const char *key)
{
    cJSON *member = json_get(object, key);
    return cJSON_IsObject(member) ? member : json_set(object, key, cJSON_CreateObject());
}

cJSON *json_append(cJSON *array, cJSON *value)
{
    cJSON_AddItemToArray(array, alloc_checked(value));
    return value;
}

void json_append_string(cJSON *array, const char *text)
{
    json_append(array, clean_string(text));
}

void json_merge(cJSON *object, const cJSON *from)
{
    if (!cJSON_IsObject(from))
        return;
    for (const cJSON *member = from->child; member; member = member->next)
        json_set(object, member->string, json_copy(member));
}

void json_copy_fields(cJSON *object, const cJSON *from, const char *const *keys)
{
    for (; *keys; keys++) {
        const cJSON *value = json_get(from, *keys);
        if (!value || cJSON_IsNull(value))
            continue;
        cJSON_DeleteItemFromObjectCaseSensitive(object, *keys);
        cJSON_AddItemToObjectCS(object, *keys, json_copy(value));
    }
}

static int by_key(const void *a, const void *b)
{
    return strcmp((*(const cJSON *const *)a)->string, (*(const cJSON *const *)b)->string);
}

void json_sort_keys(cJSON *object)
{
    const size_t count = (size_t)cJSON_GetArraySize(object);
    cJSON **members = alloc_zeroed(count + 1, sizeof(cJSON *));
    for (size_t i = 0; i < count; i++)
        members[i] = cJSON_DetachItemViaPointer(object, object->child);
    qsort((void *)members, count, sizeof(cJSON *), by_key);
    for (size_t i = 0; i < count; i++)
        json_append(object, members[i]); /* A member keeps its key. */
    free((void *)members);
}

bool json_same_value(const cJSON *a, const cJSON *b)
{
    /* cJSON's own comparison treats neighbouring doubles as equal. */
    if (cJSON_IsNumber(a) && cJSON_IsNumber(b))
        return a->valuedouble == b->valuedouble;
    return cJSON_Compare(a, b, true);
}
