#include "store/migrate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "store/backup.h"
#include "store/db.h"
#include "util/embedded.h"
#include "util/log.h"

enum { APPLICATION_ID = 0x6b626e64 }; /* "kbnd", in the file's header */

/* A migration is known by its file's name and not by a count, so the numbers may have gaps, and
 * a migration added between two others is still applied. */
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

void migrate_check(store_tx *tx)
{
    if (db_first_int(tx, db_query(tx, "PRAGMA application_id")) == APPLICATION_ID)
        refuse_newer(tx);
    else if (db_first_int(tx, db_query(tx, "SELECT count(*) FROM sqlite_schema")))
        store_fail(tx, ERROR_CONFLICT, "it is some other program's database");
}

static bool lacks_a_migration(store_tx *tx)
{
    for (const embedded_file *file = embedded_migrations; file->name; file++) {
        if (!db_first_int(
                tx, db_query(tx, "SELECT 1 FROM migrations WHERE name = ?", db_text(file->name))))
            return true;
    }
    return false;
}

int64_t migrate_outdated_schema(store_tx *tx)
{
    const int64_t number = db_first_int(tx, db_query(tx, "PRAGMA user_version"));
    return number > 0 && lacks_a_migration(tx) ? number : 0;
}

/* The copy is named for its schema, so repeated failed starts leave only one copy. */
bool migrate_back_up(const char *folder, int64_t number, kb_error *err)
{
    char *copy = text_format("%s/kbenchd-schema-%" PRId64 ".db", folder, number);
    log_info("the database is from an older version; copying it to %s before migrating it", copy);
    const bool ok = store_backup(folder, copy, err) ||
                    error_prefix(err, "not migrated, because the backup failed");
    free(copy);
    return ok;
}

/* This released migration uses the operator ->, which SQLite 3.37 cannot parse, but only in a
 * generated column that 012 drops in the same transaction. The column's value is never read, so
 * any other operator will do. */
static void run_migration(store_tx *tx, const embedded_file *file)
{
    char *sql = text_dup(file->data);
    if (text_equal(file->name, "004_alerts.sql")) {
        for (char *arrow; (arrow = strstr(sql, "->"));)
            arrow[0] = arrow[1] = '|';
    }
    db_script(tx, sql);
    free(sql);
}

static void apply_if_missing(store_tx *tx, const embedded_file *file)
{
    if (!db_exec(tx, "INSERT OR IGNORE INTO migrations (name) VALUES (?)", db_text(file->name)))
        return;
    run_migration(tx, file);
    char *stamp = text_format("PRAGMA application_id = %d; PRAGMA user_version = %" PRId64,
                              APPLICATION_ID, newest_number());
    db_script(tx, stamp);
    free(stamp);
    if (!store_ok(tx))
        error_prefix(&tx->error, "migration %s", file->name);
}

void migrate_apply(store_tx *tx)
{
    db_script(tx, "CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY) STRICT");
    for (const embedded_file *file = embedded_migrations; file->name; file++)
        apply_if_missing(tx, file);
}
