#include "store/runs/patches.h"

#include <stdlib.h>

#include "model/run.h"
#include "store/db.h"

enum { MAX_OPEN_PATCHES = 100 };

void store_patch_add(store_tx *tx, int64_t run, const char *diff)
{
    if (db_first_int(tx, db_query(tx, "SELECT count(*) FROM patches")) >= MAX_OPEN_PATCHES)
        store_fail(tx, ERROR_UNAVAILABLE, "the queue is full: it holds up to %d patches",
                   MAX_OPEN_PATCHES);
    db_exec(tx, "INSERT INTO patches (run, diff) VALUES (?, ?)", db_int(run), db_text(diff));
}

store_patch store_patch_get(store_tx *tx, int64_t run)
{
    sqlite3_stmt *row =
        db_query(tx, "SELECT diff, requested_by FROM patches JOIN runs ON id = run WHERE run = ?",
                 db_int(run));
    if (!db_next(tx, row))
        return (store_patch){0};
    const store_patch patch = {text_dup(db_column_text(row, 0)), text_dup(db_column_text(row, 1))};
    db_done(row);
    return patch;
}

void store_patch_free(store_patch *patch)
{
    free(patch->diff);
    free(patch->sender);
}

bool store_patch_is_open(store_tx *tx, int64_t run)
{
    return db_first_int(tx, db_query(tx, "SELECT 1 FROM patches WHERE run = ?", db_int(run)));
}

bool store_patch_is_from(store_tx *tx, int64_t run, const char *token_name)
{
    return db_first_int(tx, db_query(tx,
                                     "SELECT 1 FROM runs WHERE id = ? AND source = '" PATCH_SOURCE
                                     "' AND requested_by = ?",
                                     db_int(run), db_text(token_name)));
}
