/* strmap.h: numbers by text, in constant time. Start from {0}. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define INDEX_NONE SIZE_MAX

typedef struct {
    struct index_slot *slots;
    size_t count, capacity;
    size_t bytes; /* about how much memory it holds */
} text_index;

/* The number under `key`, which starts as 0. It stays where it is until the index is freed. */
int64_t *index_at(text_index *index, const char *key);

void index_put(text_index *index, char *key, size_t item); /* takes `key` */
size_t index_take(const text_index *index, char *key);     /* frees `key`; or INDEX_NONE */
size_t index_get(const text_index *index, const char *key);
void index_free(text_index *index); /* leaves it empty and usable */

uint64_t index_hash(const char *text); /* 0 for NULL */
