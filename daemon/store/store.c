#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "store/db.h"
#include "store/file.h"
#include "store/functions.h"
#include "store/migrate.h"
#include "util/paths.h"

enum { READERS = 8, ATTACHED_TIMEOUT_MS = 60000 };

struct store {
    char *path;
    int lock_fd;
    ino_t inode;            /* of the file that was opened */
    atomic_bool is_damaged; /* SQLite has said so since the store was opened */
    /* Writers take turns in the order they came, so a loop of short writes starves nobody. */
    pthread_mutex_t mutex;
    pthread_cond_t writer_free, reader_free;
    uint64_t next_ticket, serving_ticket;
    store_tx writer;
    store_tx readers[READERS]; /* connected when first needed */
};

static void disconnect(store_tx *tx)
{
    db_forget_statements(tx);
    sqlite3_close(tx->connection);
    tx->connection = NULL;
}

/* During an import the service releases the lock only briefly, and SQLite's back-off would miss it.
 */
static int retry_each_millisecond(void *context, int tries)
{
    (void)context;
    sqlite3_sleep(1);
    return tries < ATTACHED_TIMEOUT_MS;
}

static void connect_once(store *db, store_tx *tx)
{
    tx->owner = db;
    tx->is_damaged = &db->is_damaged;
    tx->error.kind = ERROR_NONE;
    if (tx->connection)
        return;
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(db->path, &tx->connection, flags, NULL) != SQLITE_OK)
        store_fail(tx, ERROR_UNAVAILABLE, "database: %s", sqlite3_errmsg(tx->connection));
    else if (db->lock_fd < 0) /* attached */
        sqlite3_busy_handler(tx->connection, retry_each_millisecond, NULL);
    else
        sqlite3_busy_timeout(tx->connection, DB_BUSY_TIMEOUT_MS);
    db_add_functions(tx);
    /* FULL: what has been acknowledged survives a power cut too. */
    db_script(tx, tx == &db->writer ? "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL;"
                                      "PRAGMA journal_size_limit = 16777216"
                                    : "PRAGMA query_only = ON");
    if (!store_ok(tx))
        disconnect(tx);
}

static store_tx *idle_reader(store *db)
{
    for (size_t i = 0; i < READERS; i++) {
        if (!db->readers[i].in_use)
            return &db->readers[i];
    }
    return NULL;
}

store_tx *store_read(store *db)
{
    store_tx *tx;
    pthread_mutex_lock(&db->mutex);
    while (!(tx = idle_reader(db)))
        pthread_cond_wait(&db->reader_free, &db->mutex);
    tx->in_use = true;
    pthread_mutex_unlock(&db->mutex);
    connect_once(db, tx);
    db_exec(tx, "BEGIN");
    return tx;
}

store_tx *store_write(store *db)
{
    pthread_mutex_lock(&db->mutex);
    const uint64_t ticket = db->next_ticket++;
    while (ticket != db->serving_ticket)
        pthread_cond_wait(&db->writer_free, &db->mutex);
    pthread_mutex_unlock(&db->mutex);
    connect_once(db, &db->writer);
    db_exec(&db->writer, "BEGIN IMMEDIATE");
    return &db->writer;
}

static void release(store_tx *tx)
{
    store *db = tx->owner;
    pthread_mutex_lock(&db->mutex);
    if (tx == &db->writer) {
        db->serving_ticket++;
        pthread_cond_broadcast(&db->writer_free);
    } else {
        tx->in_use = false;
        pthread_cond_signal(&db->reader_free);
    }
    pthread_mutex_unlock(&db->mutex);
}

bool store_end(store_tx *tx, kb_error *err)
{
    /* A statement left in mid-step would pin its snapshot and starve checkpoints. */
    for (size_t i = 0; i < DB_CACHED_STATEMENTS && tx->statements[i]; i++)
        db_done(tx->statements[i]);
    db_exec(tx, "COMMIT");
    const bool ok = store_ok(tx);
    if (!ok) {
        *err = tx->error;
        /* A full disk may have ended the transaction already. */
        if (tx->connection && !sqlite3_get_autocommit(tx->connection))
            sqlite3_exec(tx->connection, "ROLLBACK", NULL, NULL, NULL);
    }
    release(tx);
    return ok;
}

static ino_t inode_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

bool store_check_health(store *db, kb_error *err)
{
    if (inode_of(db->path) != db->inode)
        return error_set(err, ERROR_UNAVAILABLE,
                         "the database's file was deleted or replaced while the service ran");
    store_tx *tx = store_read(db);
    if (tx->connection) /* Cached pages would hide what has happened to the file. */
        sqlite3_db_release_memory(tx->connection);
    char *reads = db_first_text(
        tx, db_query(tx, "SELECT group_concat(printf('SELECT * FROM \"%w\" LIMIT 1', name), ';')"
                         " FROM sqlite_schema WHERE type = 'table'"));
    db_script(tx, reads ? reads : "SELECT 1 FROM runs");
    free(reads);
    const bool answered = store_end(tx, err);
    return db->is_damaged ? error_set(err, ERROR_UNAVAILABLE,
                                      "the database is damaged; restore it from a backup")
                          : answered;
}

static void empty_caches(store_tx *tx)
{
    db_forget_statements(tx);
    if (tx->connection)
        sqlite3_db_release_memory(tx->connection);
}

void store_release_memory(store *db)
{
    pthread_mutex_lock(&db->mutex);
    for (size_t i = 0; i < READERS; i++) {
        if (!db->readers[i].in_use)
            empty_caches(&db->readers[i]);
    }
    if (db->next_ticket == db->serving_ticket)
        empty_caches(&db->writer);
    pthread_mutex_unlock(&db->mutex);
}

/* The lock is on a separate file, since closing any descriptor of the database would drop SQLite's
 * locks. */
static bool lock_folder(store *db, const char *folder, kb_error *err)
{
    char *path = text_format("%s/kbenchd.lock", folder);
    db->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    const int cause = db->lock_fd < 0 || flock(db->lock_fd, LOCK_EX | LOCK_NB) != 0 ? errno : 0;
    if (cause == EWOULDBLOCK)
        error_set(err, ERROR_CONFLICT,
                  "another kbenchd is already serving from %s; stop it, or choose another folder "
                  "with --data",
                  folder);
    else if (cause)
        error_set(err, ERROR_INVALID, "cannot lock %s: %s", path, strerror(cause));
    free(path);
    return cause == 0;
}

static bool use_write_ahead_log(store *db, kb_error *err)
{
    store_tx *tx = &db->writer;
    char *mode = db_first_text(tx, db_query(tx, "PRAGMA journal_mode = WAL"));
    if (!text_equal(mode, "wal"))
        store_fail(tx, ERROR_INVALID, "cannot keep a write-ahead log here; use a local disk");
    free(mode);
    *err = tx->error;
    return store_ok(tx);
}

/* Only its owner may read the file, since a project's code may run as another user. SQLite gives
 * the log files the same mode. */
static bool make_file(const store *db, kb_error *err)
{
    const int fd = open(db->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        close(fd);
    return fd >= 0 || errno == EEXIST ||
           error_set(err, ERROR_INVALID, "cannot make %s: %s", db->path, strerror(errno));
}

static store *store_new(const char *folder)
{
    store *db = alloc_zeroed(1, sizeof *db);
    db->path = db_path(folder);
    db->lock_fd = -1;
    pthread_mutex_init(&db->mutex, NULL);
    pthread_cond_init(&db->writer_free, NULL);
    pthread_cond_init(&db->reader_free, NULL);
    return db;
}

static bool check_schema(store *db, kb_error *err)
{
    store_tx *tx = store_write(db);
    migrate_check(tx);
    return store_end(tx, err);
}

static bool update_schema(store *db, const char *folder, kb_error *err)
{
    store_tx *tx = store_read(db);
    const int64_t old_schema = migrate_outdated_schema(tx);
    if (!store_end(tx, err) || (old_schema && !migrate_back_up(folder, old_schema, err)))
        return false;
    tx = store_write(db);
    migrate_apply(tx);
    return store_end(tx, err);
}

store *store_attach(const char *folder, kb_error *err)
{
    store *db = store_new(folder);
    if (db_check_exists(db->path, err)) {
        if (check_schema(db, err))
            return db;
        error_prefix(err, "%s", db->path);
    }
    store_close(db);
    return NULL;
}

store *store_open(const char *folder, kb_error *err)
{
    store *db = store_new(folder);
    /* The file may be a link to another disk. */
    if (paths_make_folder(folder, err) &&
        db_check_local(access(db->path, F_OK) == 0 ? db->path : folder, err) &&
        lock_folder(db, folder, err) && make_file(db, err)) {
        db->inode = inode_of(db->path);
        if (check_schema(db, err) && use_write_ahead_log(db, err) && update_schema(db, folder, err))
            return db;
        /* Schemas 4 to 11 have the operator -> in them. */
        if (db->is_damaged && sqlite3_libversion_number() < 3038000)
            error_prefix(err, "if it is from kbenchd 0.1.0, upgrade it on a machine with SQLite "
                              "3.38 or later");
        error_prefix(err, "%s", db->path);
    }
    store_close(db);
    return NULL;
}

void store_close(store *db)
{
    if (!db)
        return;
    for (size_t i = 0; i < READERS; i++)
        disconnect(&db->readers[i]);
    disconnect(&db->writer);
    if (db->lock_fd >= 0)
        close(db->lock_fd);
    pthread_cond_destroy(&db->reader_free);
    pthread_cond_destroy(&db->writer_free);
    pthread_mutex_destroy(&db->mutex);
    free(db->path);
    free(db);
}
