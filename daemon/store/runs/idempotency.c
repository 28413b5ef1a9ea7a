#include "store/runs/idempotency.h"

#include <inttypes.h>

#include "store/db.h"

int64_t store_idempotency_find(store_tx *tx, const char *key, const char *request_digest)
{
    sqlite3_stmt *query = db_query(
        tx, "SELECT run, request_digest FROM idempotency_keys WHERE key = ?", db_text(key));
    if (!db_next(tx, query))
        return 0;
    const int64_t run = sqlite3_column_int64(query, 0);
    if (!text_equal(db_column_text(query, 1), request_digest))
        store_fail(tx, ERROR_CONFLICT,
                   "this Idempotency-Key made run %" PRId64 " from a different request", run);
    db_done(query);
    return store_ok(tx) ? run : 0;
}

void store_idempotency_add(store_tx *tx, const char *key, const char *request_digest, int64_t run)
{
    db_exec(tx, "INSERT INTO idempotency_keys (key, request_digest, run) VALUES (?, ?, ?)",
            db_text(key), db_text(request_digest), db_int(run));
}
