#include "store/runs/staged_rows.h"

#include <stdlib.h>

#include "store/db.h"

#define FIRST_BATCH "(SELECT min(id) FROM staged_rows WHERE script_case = ?)"

void store_rows_stage(store_tx *tx, const store_case *script, const char *device_id,
                      const strv *batches)
{
    const bool is_wanted =
        db_first_int(tx, db_query(tx,
                                  "SELECT 1 FROM cases WHERE id = ?1 AND result IS NULL AND NOT"
                                  " EXISTS (SELECT 1 FROM staged_rows WHERE script_case = ?1)",
                                  db_int(script->id)));
    for (size_t i = 0; is_wanted && i < batches->count; i++)
        db_exec(tx,
                "INSERT INTO staged_rows (script_case, device_id, results_json) VALUES (?, ?, ?)",
                db_int(script->id), db_text(device_id), db_text(batches->items[i]));
}

staged_batch store_rows_take(store_tx *tx, const store_case *script)
{
    const db_value id = db_int(script->id);
    sqlite3_stmt *row = db_query(tx,
                                 "SELECT results_json, device_id, reported, failure_json"
                                 " FROM staged_rows WHERE id = " FIRST_BATCH,
                                 id);
    if (!db_next(tx, row))
        return (staged_batch){0};
    staged_batch batch = {.results = json_parse(db_column_text(row, 0)),
                          .device_id = text_dup(db_column_text(row, 1)),
                          .reported = sqlite3_column_int64(row, 2),
                          .failure = json_parse(db_column_text(row, 3))};
    db_done(row);
    db_exec(tx, "DELETE FROM staged_rows WHERE id = " FIRST_BATCH, id);
    batch.is_last = !db_first_int(tx, db_query(tx, "SELECT " FIRST_BATCH, id));
    return batch;
}

void store_rows_carry(store_tx *tx, const store_case *script, const staged_batch *done)
{
    char *failure = done->failure ? json_print(done->failure) : NULL;
    db_exec(tx, "UPDATE staged_rows SET reported = ?, failure_json = ? WHERE id = " FIRST_BATCH,
            db_int(done->reported), db_text(failure), db_int(script->id));
    free(failure);
}
