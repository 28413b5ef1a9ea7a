#include "util/strmap.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum { MALLOC_OVERHEAD_BYTES = 16 };

typedef struct {
    int64_t number;
    char key[];
} index_entry;

struct strmap_slot {
    index_entry *entry;
    uint64_t hash;
};

/* FNV-1a, with its high half folded into the low bits that pick a slot. */
uint64_t strmap_hash(const char *text)
{
    if (!text)
        return 0;
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash ^ hash >> 32;
}

static struct strmap_slot *slot_for(const strmap *map, const char *key, uint64_t hash)
{
    for (size_t at = hash;; at++) {
        struct strmap_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->entry || (slot->hash == hash && strcmp(slot->entry->key, key) == 0))
            return slot;
    }
}

static void grow(strmap *map)
{
    const strmap old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 64;
    map->slots = alloc_zeroed(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].entry)
            *slot_for(map, old.slots[i].entry->key, old.slots[i].hash) = old.slots[i];
    }
    map->bytes += (map->capacity - old.capacity) * sizeof *map->slots;
    free(old.slots);
}

static index_entry *entry_for(strmap *map, const char *key)
{
    if (2 * map->count >= map->capacity)
        grow(map);
    const uint64_t hash = strmap_hash(key);
    struct strmap_slot *slot = slot_for(map, key, hash);
    if (!slot->entry) {
        const size_t key_bytes = strlen(key) + 1, bytes = sizeof *slot->entry + key_bytes;
        *slot = (struct strmap_slot){alloc_zeroed(1, bytes), hash};
        memcpy(slot->entry->key, key, key_bytes);
        map->count++;
        map->bytes += bytes + MALLOC_OVERHEAD_BYTES;
    }
    return slot->entry;
}

int64_t *strmap_at(strmap *map, const char *key)
{
    return &entry_for(map, key)->number;
}

const char *strmap_intern(strmap *map, const char *text)
{
    return text ? entry_for(map, text)->key : NULL;
}

void strmap_put(strmap *map, char *key, size_t item)
{
    *strmap_at(map, key) = (int64_t)item;
    free(key);
}

size_t strmap_get(const strmap *map, const char *key)
{
    const struct strmap_slot *slot = map->count ? slot_for(map, key, strmap_hash(key)) : NULL;
    return slot && slot->entry ? (size_t)slot->entry->number : STRMAP_NONE;
}

size_t strmap_take(const strmap *map, char *key)
{
    const size_t item = strmap_get(map, key);
    free(key);
    return item;
}

void strmap_free(strmap *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        free(map->slots[i].entry);
    free(map->slots);
    *map = (strmap){0};
}
