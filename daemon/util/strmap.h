/* strmap.h: numbers by text, in constant time. Start from {0}. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define STRMAP_NONE SIZE_MAX

typedef struct {
    struct strmap_slot *slots;
    size_t count, capacity;
    size_t bytes; /* about how much memory it holds */
} strmap;

/* The number under `key`, which starts as 0. It stays where it is until the map is freed. */
int64_t *strmap_at(strmap *map, const char *key);

/* The map's own copy of `text`, which stays until the map is freed. NULL for NULL. */
const char *strmap_intern(strmap *map, const char *text);

void strmap_put(strmap *map, char *key, size_t item); /* takes `key` */
size_t strmap_take(const strmap *map, char *key);     /* frees `key`; or STRMAP_NONE */
size_t strmap_get(const strmap *map, const char *key);
void strmap_free(strmap *map); /* leaves it empty and usable */

uint64_t strmap_hash(const char *text); /* 0 for NULL */
