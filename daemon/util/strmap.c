#include "util/strmap.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum { MALLOC_OVERHEAD_BYTES = 16 };

typedef struct {
    int64_t number;
    char key[];
} index_entry;

struct index_slot {
    index_entry *entry;
    uint64_t hash;
};

/* FNV-1a, with its high half folded into the low bits that pick a slot. */
uint64_t index_hash(const char *text)
{
    if (!text)
        return 0;
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash ^ hash >> 32;
}

static struct index_slot *slot_for(const text_index *index, const char *key, uint64_t hash)
{
    for (size_t at = hash;; at++) {
        struct index_slot *slot = &index->slots[at & (index->capacity - 1)];
        if (!slot->entry || (slot->hash == hash && strcmp(slot->entry->key, key) == 0))
            return slot;
    }
}

static void grow(text_index *index)
{
    const text_index old = *index;
    index->capacity = old.capacity ? 2 * old.capacity : 64;
    index->slots = alloc_zeroed(index->capacity, sizeof *index->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].entry)
            *slot_for(index, old.slots[i].entry->key, old.slots[i].hash) = old.slots[i];
    }
    index->bytes += (index->capacity - old.capacity) * sizeof *index->slots;
    free(old.slots);
}

int64_t *index_at(text_index *index, const char *key)
{
    if (2 * index->count >= index->capacity)
        grow(index);
    const uint64_t hash = index_hash(key);
    struct index_slot *slot = slot_for(index, key, hash);
    if (!slot->entry) {
        const size_t key_bytes = strlen(key) + 1, bytes = sizeof *slot->entry + key_bytes;
        *slot = (struct index_slot){alloc_zeroed(1, bytes), hash};
        memcpy(slot->entry->key, key, key_bytes);
        index->count++;
        index->bytes += bytes + MALLOC_OVERHEAD_BYTES;
    }
    return &slot->entry->number;
}

void index_put(text_index *index, char *key, size_t item)
{
    *index_at(index, key) = (int64_t)item;
    free(key);
}

size_t index_get(const text_index *index, const char *key)
{
    const struct index_slot *slot = index->count ? slot_for(index, key, index_hash(key)) : NULL;
    return slot && slot->entry ? (size_t)slot->entry->number : INDEX_NONE;
}

size_t index_take(const text_index *index, char *key)
{
    const size_t item = index_get(index, key);
    free(key);
    return item;
}

void index_free(text_index *index)
{
    for (size_t i = 0; i < index->capacity; i++)
        free(index->slots[i].entry);
    free(index->slots);
    *index = (text_index){0};
}
