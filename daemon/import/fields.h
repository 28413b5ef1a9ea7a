/* fields.h: the fields of a result that mean something to the service. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "util/digest.h"

typedef enum {
    FIELD_NAME, /* one line of text */
    FIELD_WORD, /* one of a few, in any letter case */
    FIELD_TEXT,
    FIELD_TIME,
    FIELD_NUMBER,
    FIELD_COUNT,
    FIELD_OBJECT,
    FIELD_LIST,
    FIELD_IGNORED, /* given by the service that exported it */
} field_kind;

typedef struct {
    const char *key;
    field_kind kind;
    const char *choices; /* of a word, separated by spaces; NULL for any */
} result_field;

/* The field that `key` spells, in any letter case; or NULL. */
const result_field *field_named(const char *key);

/* Whether it says which case of which run a result is. */
bool field_names_case(const result_field *field);

/* Equal for two results only if they agree in all such fields. `is_raw` says that it has
 * not been through fields_normalise(). */
hex_text fields_case_key(const cJSON *result, bool is_raw);

/* Brings every such field into its one spelling, and removes those that are null or empty. */
bool fields_normalise(cJSON *result, kb_error *err);
