/* jsonc.h: JSON that a person wrote, with comments and trailing commas. Every error, of syntax
 * or of meaning, reads "NAME:LINE:COLUMN: key.path[2]: cause". Duplicate keys are refused.
 * Nodes are borrowed and end with their document; jsonc_free() accepts NULL. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/json.h"

enum { JSONC_MAX_BYTES = 4 << 20, JSONC_MAX_DEPTH = 64 };

typedef struct jsonc jsonc;

jsonc *jsonc_read(const char *path, kb_error *err);
jsonc *jsonc_parse(const char *name, const char *bytes, size_t length, kb_error *err);
const cJSON *jsonc_root(const jsonc *doc);
void jsonc_free(jsonc *doc);

/* Later errors read "key.path[2]: cause", for a document whose text no person has before them. */
void jsonc_omit_positions(jsonc *doc);

/* Sets an ERROR_INVALID at `node` and returns false. Here and below `doc` may be NULL, or not
 * hold `node`: the message then has only the node's key for a place. */
bool jsonc_error(const jsonc *doc, const cJSON *node, kb_error *err, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Puts the place of `node` before an error that is already worded, and returns false. */
bool jsonc_locate(const jsonc *doc, const cJSON *node, kb_error *err);

enum {
    JSONC_STRING = 1 << 0,
    JSONC_NUMBER = 1 << 1,
    JSONC_INTEGER = 1 << 2,
    JSONC_BOOL = 1 << 3,
    JSONC_ARRAY = 1 << 4,
    JSONC_OBJECT = 1 << 5,
    JSONC_NULL = 1 << 6,
    JSONC_STRINGS = 1 << 7, /* a list of strings */
};

/* `types` is a union of the bits above. */
bool jsonc_check_type(const jsonc *doc, const cJSON *node, unsigned types, kb_error *err);

typedef struct {
    const char *key;
    unsigned types;
    bool required;
} jsonc_field;

/* Checks that `node` is an object with only these keys, of these types, and all that are required.
 * The table ends with {0}. */
bool jsonc_check_object(const jsonc *doc, const cJSON *node, const jsonc_field *fields,
                        kb_error *err);

/* Checks that `node` is one of the strings in a list that ends with NULL. */
bool jsonc_check_choice(const jsonc *doc, const cJSON *node, const char *what,
                        const char *const *choices, kb_error *err);

/* A number of bytes, or a string such as "2 GiB". */
bool jsonc_size(const jsonc *doc, const cJSON *node, int64_t *bytes, kb_error *err);
