/* strv.h: a growing list of strings that ends with NULL, as an argv or an environment does. */
#pragma once

#include <stddef.h>

#include "base/json.h"

#define STRV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Start from {0}. It owns copies of its words; `items` is NULL until the first is added. */
typedef struct {
    const char **items;
    size_t count, capacity;
} strv;

void strv_add(strv *list, const char *word);
void strv_take(strv *list, char *word); /* adds it without a copy */
void strv_addf(strv *list, const char *format, ...) __attribute__((format(printf, 2, 3)));
void strv_add_all(strv *list, const char *const *words); /* accepts NULL */
void strv_add_json(strv *list, const cJSON *strings);    /* an array; accepts NULL */
bool strv_has(const strv *list, const char *word);
void strv_free(strv *list);

/* In an environment: adds NAME=value in place of any earlier value. */
void strv_set(strv *env, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* One line for a POSIX shell, which would read back exactly these words. The caller frees it. */
char *strv_quote(const char *const *words);
