/* text_index.h: numbers by name. Start from {0}. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    void *root;
    size_t bytes; /* about how much memory it holds */
} text_index;

/* The number kept under `key`, which starts as 0. It stays where it is until the index is cleared.
 */
int64_t *text_index_at(text_index *index, const char *key);

void text_index_clear(text_index *index);
