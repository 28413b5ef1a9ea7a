#include "util/index.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct index_slot {
    char *key;
    uint64_t hash;
    size_t item;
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
        if (!slot->key || (slot->hash == hash && strcmp(slot->key, key) == 0))
            return slot;
    }
}

static void grow(text_index *index)
{
    const text_index old = *index;
    index->capacity = old.capacity ? 2 * old.capacity : 64;
    index->slots = alloc_zeroed(index->capacity, sizeof *index->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].key)
            *slot_for(index, old.slots[i].key, old.slots[i].hash) = old.slots[i];
    }
    free(old.slots);
}

void index_put(text_index *index, char *key, size_t item)
{
    if (2 * index->count >= index->capacity)
        grow(index);
    const uint64_t hash = index_hash(key);
    struct index_slot *slot = slot_for(index, key, hash);
    index->count += !slot->key;
    free(slot->key);
    *slot = (struct index_slot){key, hash, item};
}

size_t index_get(const text_index *index, const char *key)
{
    const struct index_slot *slot = index->count ? slot_for(index, key, index_hash(key)) : NULL;
    return slot && slot->key ? slot->item : INDEX_NONE;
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
        free(index->slots[i].key);
    free(index->slots);
    *index = (text_index){0};
}
