#include "store/migrate.h"

#include <inttypes.h>
#include <stdlib.h>

#include "store/db.h"
#include "util/embedded.h"

enum { APPLICATION_ID = 0x6b626e64 }; /* "kbnd", in the file's header */

/* A migration is known by its file's name and not by a count, so the numbers may have gaps, and
 * one that joins between two others is still applied. */
static bool is_known(const char *name)
{
    for (const embedded_file *file = embedded_migrations; file->name; file++) {
        if (text_equal(file->name, name))
            return true;
    }
    return false;
}

static int64_t newest_number(void)
{
    int64_t number = 0;
    for (const embedded_file *file = embedded_migrations; file->name; file++)
        number = strtoll(file->name, NULL, 10);
    return number;
}

static void refuse_newer(store_tx *tx)
{
    const int64_t number = db_first_int(tx, db_query(tx, "PRAGMA user_version"));
    if (number > newest_number())
        store_fail(tx, ERROR_CONFLICT,
                   "it was written by a newer kbenchd (schema %" PRId64
                   "; this one knows up to %" PRId64 ")",
                   number, newest_number());
    sqlite3_stmt *applied = db_query(tx, "SELECT name FROM migrations");
    while (db_next(tx, applied)) {
        if (!is_known(db_column_text(applied, 0)))
            store_fail(tx, ERROR_CONFLICT, "it was written by a newer kbenchd (migration %s)",
                       db_column_text(applied, 0));
    }
}

bool migrate_check(store *db, kb_error *err)
{
    store_tx *tx = store_write(db);
    if (db_first_int(tx, db_query(tx, "PRAGMA application_id")) == APPLICATION_ID)
        refuse_newer(tx);
    else if (db_first_int(tx, db_query(tx, "SELECT count(*) FROM sqlite_schema")))
        store_fail(tx, ERROR_CONFLICT, "it is some other program's database");
    return store_end(tx, err);
}

static bool apply_if_missing(store *db, const embedded_file *file, kb_error *err)
{
    store_tx *tx = store_write(db);
    db_script(tx, "CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY) STRICT");
    if (db_exec(tx, "INSERT OR IGNORE INTO migrations (name) VALUES (?)", db_text(file->name))) {
        db_script(tx, file->data);
        const int64_t number =
            db_first_int(tx, db_query(tx, "SELECT max(CAST(name AS INTEGER)) FROM migrations"));
        char *stamp = text_format("PRAGMA application_id = %d; PRAGMA user_version = %" PRId64,
                                  APPLICATION_ID, number);
        db_script(tx, stamp);
        free(stamp);
    }
    return store_end(tx, err) || error_prefix(err, "migration %s", file->name);
}

bool migrate_apply(store *db, kb_error *err)
{
    for (const embedded_file *file = embedded_migrations; file->name; file++) {
        if (!apply_if_missing(db, file, err))
            return false;
    }
    return true;
}
