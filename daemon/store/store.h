/* store.h: the database, and transactions on it. Each subject has a header beside this one.
 *
 * Threads share a store. A transaction belongs to the thread that began it, which holds no other
 * meanwhile. It remembers its first error, and from then on every call on it does nothing and
 * gives 0, false, NULL or an empty list. So a caller makes its calls and checks once:
 *
 *     store_tx *tx = store_read(db);
 *     cJSON *run = store_run_get(tx, id);
 *     if (!store_end(tx, err)) ...
 *
 * JSON and strings that the store returns are the caller's to free. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

typedef struct store store;
typedef struct store_tx store_tx;

/* Makes `folder` and folder/kbenchd.db if need be, locks the folder against a second service and
 * applies the migrations that the file lacks. */
store *store_open(const char *folder, kb_error *err);
/* Opens a service's database from another process, whether or not it runs. Makes and migrates
 * nothing. */
store *store_attach(const char *folder, kb_error *err);
void store_close(store *db); /* accepts NULL */

/* Empties the caches of whatever connections are not in use. */
void store_release_memory(store *db);

/* Readers see one snapshot and never wait for the writer. There is one writer at a time, so do
 * nothing slow between store_write() and store_end(). Neither returns NULL. */
store_tx *store_read(store *db);
store_tx *store_write(store *db);

/* Commits, durably; or rolls back and gives the transaction's error. */
bool store_end(store_tx *tx, kb_error *err);

bool store_ok(const store_tx *tx);

/* Gives the transaction an error of the caller's own, unless it has one already. */
void store_fail(store_tx *tx, kb_error_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* One page of a list that is ordered by key. */
typedef struct {
    int64_t after; /* in: the key of the last item seen, or 0 */
    int limit;     /* in */
    int64_t next;  /* out: `after` for the next page, or 0 at the end */
} store_page;
