#include "util/text_index.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum { NODE_OVERHEAD_BYTES = 48 };

typedef struct {
    const char *key;
    int64_t value;
    char storage[];
} entry;

static int by_key(const void *a, const void *b)
{
    return strcmp(((const entry *)a)->key, ((const entry *)b)->key);
}

int64_t *text_index_at(text_index *index, const char *key)
{
    entry *const *found = (entry *const *)tfind(&(entry){.key = key}, &index->root, by_key);
    if (found)
        return &(*found)->value;
    const size_t size = strlen(key) + 1;
    entry *added = alloc_zeroed(1, sizeof *added + size);
    added->key = memcpy(added->storage, key, size);
    alloc_checked(tsearch(added, &index->root, by_key));
    index->bytes += sizeof *added + size + NODE_OVERHEAD_BYTES;
    return &added->value;
}

void text_index_clear(text_index *index)
{
    tdestroy(index->root, free);
    *index = (text_index){0};
}
