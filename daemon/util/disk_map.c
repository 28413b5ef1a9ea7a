#include "util/disk_map.h"

#include <sqlite3.h>
#include <stdlib.h>

#include "base/alloc.h"

struct disk_map {
    sqlite3 *db;
    sqlite3_stmt *insert, *select;
    int failure;
};

/* SQLite deletes a database with no name, and creates its file only once the cache is full. */
static disk_map *open_map(void)
{
    disk_map *map = alloc_zeroed(1, sizeof *map);
    if (sqlite3_open_v2("", &map->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ||
        sqlite3_exec(map->db,
                     "PRAGMA journal_mode = OFF; PRAGMA cache_size = -16384; BEGIN;"
                     "CREATE TABLE map (key INTEGER PRIMARY KEY, number)",
                     NULL, NULL, NULL) ||
        sqlite3_prepare_v2(map->db, "INSERT OR IGNORE INTO map VALUES (?, ?)", -1, &map->insert,
                           NULL) ||
        sqlite3_prepare_v2(map->db, "SELECT number FROM map WHERE key = ?", -1, &map->select, NULL))
        map->failure = sqlite3_errcode(map->db);
    return map;
}

int64_t disk_map_first(disk_map **at, uint64_t key, int64_t number)
{
    disk_map *map = *at = *at ? *at : open_map();
    if (map->failure)
        return number;
    sqlite3_bind_int64(map->insert, 1, (int64_t)key);
    sqlite3_bind_int64(map->insert, 2, number);
    sqlite3_step(map->insert);
    if ((map->failure = sqlite3_reset(map->insert)) || sqlite3_changes(map->db))
        return number;
    sqlite3_bind_int64(map->select, 1, (int64_t)key);
    if (sqlite3_step(map->select) == SQLITE_ROW)
        number = sqlite3_column_int64(map->select, 0);
    map->failure = sqlite3_reset(map->select);
    return number;
}

bool disk_map_ok(const disk_map *map, kb_error *err)
{
    return !map || !map->failure ||
           error_set(err, ERROR_UNAVAILABLE, "cannot write a temporary file (see TMPDIR): %s",
                     sqlite3_errstr(map->failure));
}

void disk_map_free(disk_map *map)
{
    if (!map)
        return;
    sqlite3_finalize(map->insert);
    sqlite3_finalize(map->select);
    sqlite3_close(map->db);
    free(map);
}
