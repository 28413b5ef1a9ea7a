/* json.h: cJSON without its traps. Lookups are case-sensitive and accept NULL; setters replace a
 * key rather than repeat it; strings are made valid UTF-8; printed numbers read back exactly. */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

/* NULL unless the whole of `text` is one JSON value. For text that a program wrote. */
cJSON *json_parse(const char *text);

/* One line, which the caller frees. NaN and the infinities print as null. */
char *json_print(const cJSON *value);

cJSON *json_copy(const cJSON *value); /* NULL stays NULL */

/* Each gives NULL or the fallback where the key is absent or has another type. */
cJSON *json_get(const cJSON *object, const char *key);
const char *json_string(const cJSON *object, const char *key);
double json_number(const cJSON *object, const char *key, double fallback);
int64_t json_integer(const cJSON *object, const char *key, int64_t fallback);
bool json_bool(const cJSON *object, const char *key, bool fallback);

/* A whole number that a double holds exactly. */
bool json_is_integer(const cJSON *value);

/* Takes `value` and returns it. A NULL value or string sets JSON's null. */
cJSON *json_set(cJSON *object, const char *key, cJSON *value);
void json_set_string(cJSON *object, const char *key, const char *text);
void json_set_format(cJSON *object, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void json_set_number(cJSON *object, const char *key, double number);
void json_set_integer(cJSON *object, const char *key, int64_t number); /* exact up to 2^53 */
void json_set_bool(cJSON *object, const char *key, bool value);

/* These leave the object as it is for NULL and for NaN. */
void json_set_known_string(cJSON *object, const char *key, const char *text);
void json_set_known_number(cJSON *object, const char *key, double number);

/* The array or object under `key`, made if it is absent. */
cJSON *json_array_at(cJSON *object, const char *key);
cJSON *json_object_at(cJSON *object, const char *key);

cJSON *json_append(cJSON *array, cJSON *value); /* takes `value` and returns it */
void json_append_string(cJSON *array, const char *text);

/* Copies every member of `from` into `object`. */
void json_merge(cJSON *object, const cJSON *from);

/* Copies those of `keys` that `from` has. They are string constants, and end with NULL. */
void json_copy_fields(cJSON *object, const cJSON *from, const char *const *keys);

void json_sort_keys(cJSON *object);

bool json_same_value(const cJSON *a, const cJSON *b);
