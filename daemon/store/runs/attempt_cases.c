#include "store/runs/attempt_cases.h"

#include "store/db.h"

void store_attempt_cases_each(store_tx *tx, const store_job *job, const store_case *own,
                              attempt_case_visitor *visit, void *context)
{
    sqlite3_stmt *row =
        db_query(tx,
                 "SELECT id, attempt, case_json, result IS NOT NULL FROM cases"
                 " WHERE job = ? AND side IS ? AND coalesce(attempt, 1) IN (1, ?)",
                 db_int(job->id), db_text(run_side_names[own->side]), db_int(own->attempt));
    while (db_next(tx, row)) {
        const store_case other = {.id = sqlite3_column_int64(row, 0),
                                  .side = own->side,
                                  .attempt = sqlite3_column_int(row, 1),
                                  .definition = case_read(json_parse(db_column_text(row, 2)))};
        visit(context, &other, sqlite3_column_int(row, 3));
        store_case_free(&other);
    }
}
