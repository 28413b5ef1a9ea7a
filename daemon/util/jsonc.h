/* jsonc.h: JSON that a person wrote, with comments and trailing commas. Every error, of syntax
 * or of meaning, reads "NAME:LINE:COLUMN: key.path[2]: cause". Duplicate keys are refused.
 * Nodes are borrowed and end with their document; document_free() accepts NULL. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/json.h"

enum { DOCUMENT_MAX_BYTES = 4 << 20, DOCUMENT_MAX_DEPTH = 64 };

typedef struct document document;

document *document_read(const char *path, kb_error *err);
document *document_parse(const char *name, const char *bytes, size_t length, kb_error *err);
const cJSON *document_root(const document *doc);
void document_free(document *doc);

/* Sets an ERROR_INVALID at `node` and returns false. Here and below `doc` may be NULL, or not
 * hold `node`: the message then has only the node's key for a place. */
bool document_error(const document *doc, const cJSON *node, kb_error *err, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Puts the place of `node` before an error that is already worded, and returns false. */
bool document_locate(const document *doc, const cJSON *node, kb_error *err);

enum {
    DOCUMENT_STRING = 1 << 0,
    DOCUMENT_NUMBER = 1 << 1,
    DOCUMENT_INTEGER = 1 << 2,
    DOCUMENT_BOOL = 1 << 3,
    DOCUMENT_ARRAY = 1 << 4,
    DOCUMENT_OBJECT = 1 << 5,
    DOCUMENT_NULL = 1 << 6,
    DOCUMENT_STRINGS = 1 << 7, /* a list of strings */
};

/* `types` is a union of the bits above. */
bool document_check_type(const document *doc, const cJSON *node, unsigned types, kb_error *err);

typedef struct {
    const char *key;
    unsigned types;
    bool required;
} document_field;

/* Checks that `node` is an object with only these keys, of these types, and all that are required.
 * The table ends with {0}. */
bool document_check_object(const document *doc, const cJSON *node, const document_field *fields,
                           kb_error *err);

/* Checks that `node` is one of the strings in a list that ends with NULL. */
bool document_check_choice(const document *doc, const cJSON *node, const char *what,
                           const char *const *choices, kb_error *err);

/* A number of bytes, or a string such as "2 GiB". */
bool document_size(const document *doc, const cJSON *node, int64_t *bytes, kb_error *err);
