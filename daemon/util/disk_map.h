/* disk_map.h: the first number given under each key, for more keys than fit in memory. Past 16 MiB
 * it spills into a temporary file. Start from NULL. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef struct disk_map disk_map;

/* The number under `key`. If there is none, `number` is stored and returned. */
int64_t disk_map_first(disk_map **at, uint64_t key, int64_t number);

/* False if any call failed, such as on a full disk. The answers since then mean nothing. */
bool disk_map_ok(const disk_map *map, kb_error *err);
void disk_map_free(disk_map *map);
