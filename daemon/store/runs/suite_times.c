#include "store/runs/suite_times.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "store/db.h"

store_suite_list store_suites_of_runs(store_tx *tx, const cJSON *runs)
{
    char *ids = json_print(runs);
    store_suite_list list = {0};
    sqlite3_stmt *row =
        db_query(tx,
                 "SELECT DISTINCT project, suite FROM runs WHERE visible"
                 " AND id IN (SELECT value FROM json_each(?)) ORDER BY project, suite",
                 db_text(ids));
    free(ids);
    while (db_next(tx, row)) {
        list.items = alloc_grow(list.items, list.count, &list.capacity, sizeof *list.items);
        list.items[list.count++] =
            (store_suite){text_dup(db_column_text(row, 0)), text_dup(db_column_text(row, 1))};
    }
    return list;
}

void store_suite_list_free(store_suite_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].project);
        free(list->items[i].suite);
    }
    free(list->items);
}

store_suite_run store_suite_run_before(store_tx *tx, const store_suite *suite, int64_t time_ms)
{
    sqlite3_stmt *row = db_query(
        tx,
        "SELECT id, time_ms, source = 'follow' FROM runs INDEXED BY runs_by_suite_time"
        " WHERE project = ?1 AND suite IS ?2"
        " AND branch = (SELECT default_branch FROM projects WHERE name = ?1) AND time_ms < ?3"
        " AND visible AND purpose = 'history' AND source <> 'backfill' AND measured + errors > 0"
        " ORDER BY time_ms DESC LIMIT 1",
        db_text(suite->project), db_text(suite->suite), db_int(time_ms));
    if (!db_next(tx, row))
        return (store_suite_run){0};
    const store_suite_run run = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                                 sqlite3_column_int(row, 2)};
    db_done(row);
    return run;
}
