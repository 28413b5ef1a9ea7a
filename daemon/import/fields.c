#include "import/fields.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "import/dates.h"
#include "import/reader.h"
#include "import/words.h"
#include "util/iso_time.h"
#include "util/names.h"

/* The demangled name of a templated kernel can run to several thousand bytes. */
enum { MAX_NAME_BYTES = 16384 };

static const result_field FIELDS[] = {
    {"project", FIELD_NAME, NULL},
    {"operator", FIELD_NAME, NULL},
    {"impl", FIELD_NAME, NULL},
    {"params", FIELD_OBJECT, NULL},
    {"device", FIELD_NAME, NULL},
    {"timing", FIELD_NAME, NULL},
    {"commit", FIELD_NAME, NULL},
    {"branch", FIELD_NAME, NULL},
    {"time", FIELD_TIME, NULL},
    {"median_ns", FIELD_NUMBER, NULL},
    {"status", FIELD_WORD, "measured skipped error"},
    {"verdict", FIELD_WORD,
     "pass unchecked out_of_bounds input_modified unwritten nonfinite mismatch nondeterministic "
     "memoized"},
    {"reason", FIELD_WORD, NULL},
    {"message", FIELD_TEXT, NULL},
    {"commit_time", FIELD_TIME, NULL},
    {"run_uuid", FIELD_NAME, NULL},
    {"run_details", FIELD_OBJECT, NULL},
    {"purpose", FIELD_WORD, "history gate confirm bisect"},
    {"side", FIELD_WORD, "base head"},
    {"attempt", FIELD_COUNT, NULL},
    {"device_id", FIELD_NAME, NULL},
    {"baseline", FIELD_NAME, NULL},
    {"metric", FIELD_NAME, NULL},
    {"value", FIELD_NUMBER, NULL},
    {"unit", FIELD_NAME, NULL},
    {"better", FIELD_WORD, "lower higher"},
    {"ci_low_ns", FIELD_NUMBER, NULL},
    {"ci_high_ns", FIELD_NUMBER, NULL},
    {"ci_low", FIELD_NUMBER, NULL},
    {"ci_high", FIELD_NUMBER, NULL},
    {"samples", FIELD_COUNT, NULL},
    {"host_ns", FIELD_NUMBER, NULL},
    {"host_ci_low_ns", FIELD_NUMBER, NULL},
    {"host_ci_high_ns", FIELD_NUMBER, NULL},
    {"tick_ns", FIELD_NUMBER, NULL},
    {"tb_per_s", FIELD_NUMBER, NULL},
    {"tflop_per_s", FIELD_NUMBER, NULL},
    {"share_of_limit", FIELD_NUMBER, NULL},
    {"identity", FIELD_OBJECT, NULL},
    {"accuracy", FIELD_OBJECT, NULL},
    {"conditions", FIELD_OBJECT, NULL},
    {"software", FIELD_OBJECT, NULL},
    {"limits", FIELD_OBJECT, NULL},
    {"machine_code", FIELD_OBJECT, NULL},
    {"sm_limits", FIELD_OBJECT, NULL},
    {"kernels", FIELD_LIST, NULL},
    {"flags", FIELD_LIST, NULL},
    {"rules", FIELD_LIST, NULL},
    {"quantiles_ns", FIELD_LIST, NULL},
    {"id", FIELD_IGNORED, NULL},
    {"run", FIELD_IGNORED, NULL},
    {"job", FIELD_IGNORED, NULL},
    {"series", FIELD_IGNORED, NULL},
    {"kernel_times_ns", FIELD_IGNORED, NULL},
    {"kernel_starts_ns", FIELD_IGNORED, NULL},
};
_Static_assert(COUNT_OF(FIELDS) <= 64, "fields_normalise() keeps a bit for each");

const result_field *field_named(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        if (*key == *FIELDS[i].key && strcmp(key, FIELDS[i].key) == 0)
            return &FIELDS[i];
    }
    const int first = tolower((unsigned char)key[strspn(key, " ")]);
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        if (first == *FIELDS[i].key && table_same_name(key, FIELDS[i].key))
            return &FIELDS[i];
    }
    return NULL;
}

bool field_names_case(const result_field *field)
{
    return field->kind == FIELD_NAME || field->kind == FIELD_TIME ||
           text_equal(field->key, "params") || text_equal(field->key, "side") ||
           text_equal(field->key, "attempt");
}

hex_text fields_case_key(const cJSON *result, bool is_raw)
{
    cJSON *names = cJSON_CreateObject();
    for (const cJSON *member = result->child; member; member = member->next) {
        const result_field *field = field_named(member->string);
        if (field && field_names_case(field))
            json_set(names, field->key, json_copy(member));
    }
    if (is_raw)
        fields_normalise(names, &(kb_error){0}); /* import_complete() reports what is wrong */
    json_sort_keys(names);
    if (cJSON_IsObject(json_get(names, "params")))
        json_sort_keys(json_get(names, "params"));
    char *text = json_print(names);
    const hex_text key = digest_text(text);
    free(text);
    cJSON_Delete(names);
    return key;
}

static bool refuse(const cJSON *value, const char *wanted, kb_error *err)
{
    char *text = json_print(value), shown[80];
    text_copy(shown, sizeof shown,
              cJSON_IsNumber(value) && isinf(value->valuedouble) ? "infinity" : text);
    free(text);
    return error_set(err, ERROR_INVALID, "must be %s, got %s", wanted, shown);
}

static void trim(char *text)
{
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    const size_t lead = strspn(text, " \t\r\n");
    if (lead)
        memmove(text, text + lead, length - lead + 1);
}

static bool check_name(const cJSON *value, kb_error *err)
{
    if (!cJSON_IsString(value))
        return refuse(value, "text", err);
    if (strlen(value->valuestring) > MAX_NAME_BYTES)
        return error_set(err, ERROR_TOO_LARGE, "may have up to %d bytes", MAX_NAME_BYTES);
    for (const char *at = value->valuestring; *at; at++) {
        if ((unsigned char)*at < ' ' && *at != '\t')
            return refuse(value, "one line of text", err);
    }
    return true;
}

static bool normalise_word(const result_field *field, char *word, kb_error *err)
{
    for (char *at = word; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return !field->choices || words_include(field->choices, word) ||
           error_set(err, ERROR_INVALID, "\"%.60s\" is not one of: %s", word, field->choices);
}

static bool normalise_time(cJSON *result, cJSON *value, const char *key, kb_error *err)
{
    if (!cJSON_IsString(value) && !cJSON_IsNumber(value))
        return refuse(value, "a time such as 2026-12-01T03:00:00Z", err);
    char *digits = cJSON_IsNumber(value) ? json_print(value) : NULL;
    int64_t time_ms;
    const bool ok = date_parse(digits ? digits : value->valuestring, &time_ms, err);
    free(digits);
    if (!ok)
        return false;
    /* The store takes 0 for a time that is not known. */
    const iso_time iso = iso_time_format(time_ms ? time_ms : 1);
    if (!text_equal(iso.text, cJSON_GetStringValue(value)))
        json_set_string(result, key, iso.text);
    return true;
}

static bool normalise_number(cJSON *result, cJSON *value, const result_field *field, kb_error *err)
{
    const double number = import_number(value);
    if (isnan(number))
        return refuse(value, "a number", err);
    if (field->kind == FIELD_COUNT && (number < 0 || number > 0x1p53 || number != floor(number)))
        return refuse(value, "a whole number", err);
    if (!cJSON_IsNumber(value))
        json_set_number(result, field->key, number);
    return true;
}

static bool normalise(cJSON *result, cJSON *value, const result_field *field, kb_error *err)
{
    switch (field->kind) {
    case FIELD_NAME:
        return check_name(value, err);
    case FIELD_WORD:
        return check_name(value, err) && normalise_word(field, value->valuestring, err);
    case FIELD_TIME:
        return normalise_time(result, value, field->key, err);
    case FIELD_NUMBER:
    case FIELD_COUNT:
        return normalise_number(result, value, field, err);
    case FIELD_OBJECT:
        return cJSON_IsObject(value) || refuse(value, "an object", err);
    case FIELD_LIST:
        return cJSON_IsArray(value) || refuse(value, "a list", err);
    default:
        return cJSON_IsString(value) || refuse(value, "text", err);
    }
}

bool fields_normalise(cJSON *result, kb_error *err)
{
    uint64_t seen = 0;
    for (cJSON *value = result->child, *next; value; value = next) {
        next = value->next;
        const result_field *field = field_named(value->string);
        if (!field)
            continue;
        const uint64_t bit = UINT64_C(1) << (field - FIELDS);
        if (seen & bit)
            return error_set(err, ERROR_INVALID, "%s: is given twice", field->key);
        seen |= bit;
        if (cJSON_IsString(value) && field->kind != FIELD_TEXT)
            trim(value->valuestring);
        if (field->kind == FIELD_IGNORED || cJSON_IsNull(value) ||
            text_equal(cJSON_GetStringValue(value), "")) {
            cJSON_Delete(cJSON_DetachItemViaPointer(result, value));
            continue;
        }
        if (strcmp(value->string, field->key) != 0) {
            free(value->string);
            value->string = text_dup(field->key);
        }
        if (!normalise(result, value, field, err))
            return error_prefix(err, "%s", field->key);
    }
    return true;
}
