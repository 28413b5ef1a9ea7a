/* store.h: the database, and transactions on it. Each subject has a sub-folder.
 *
 * Threads share a store. A transaction belongs to the thread that began it, and that
 * thread holds no other meanwhile. After a transaction's first error, every call on it does nothing
 * and gives 0, false, NULL or an empty list. So a caller makes its calls and checks once:
 *
 *     store_tx *tx = store_read(db);
 *     cJSON *run = store_run_get(tx, id);
 *     if (!store_end(tx, err)) ...
 *
 * JSON and strings that the store returns are the caller's to free. */
#pragma once

#include "store/tx.h"

/* Makes `folder` and folder/kbenchd.db if need be, locks the folder against a second service and
 * applies the migrations that the file lacks. */
store *store_open(const char *folder, kb_error *err);
/* Opens a service's database from another process, whether or not it runs. Makes and migrates
 * nothing. */
store *store_attach(const char *folder, kb_error *err);
void store_close(store *db); /* accepts NULL */

/* Reads the first row of every table. Also fails if any transaction has met damage. */
bool store_check_health(store *db, kb_error *err);

/* Empties the caches of idle connections. */
void store_release_memory(store *db);

/* Readers see one snapshot and never wait for the writer. There is one writer at a time, so do
 * nothing slow between store_write() and store_end(). Neither returns NULL. */
store_tx *store_read(store *db);
store_tx *store_write(store *db);

/* Commits, durably; or rolls back and gives the transaction's error. */
bool store_end(store_tx *tx, kb_error *err);
