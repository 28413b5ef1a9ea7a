/* strv.h: a growing list of strings that ends with NULL, as an argv or an environment does. */
#pragma once

#include <stddef.h>

#include "base/json.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Start from {0}. It owns copies of its words; `items` is NULL until the first is added. */
typedef struct {
    const char **items;
    size_t count, capacity;
} word_list;

void words_add(word_list *list, const char *word);
void words_addf(word_list *list, const char *format, ...) __attribute__((format(printf, 2, 3)));
void words_add_all(word_list *list, const char *const *words); /* accepts NULL */
void words_add_json(word_list *list, const cJSON *strings);    /* an array; accepts NULL */
void words_free(word_list *list);

/* In an environment: adds NAME=value in place of any earlier value. */
void words_set(word_list *env, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* One line for a POSIX shell, which would read back exactly these words. The caller frees it. */
char *words_quote(const char *const *words);
