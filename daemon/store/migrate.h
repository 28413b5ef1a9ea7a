/* migrate.h: brings a database up to this version's schema, from the files of migrations/. */
#pragma once

#include "store/tx.h"

/* Fails the transaction for a file that is not kbenchd's or is from a newer version. */
void migrate_check(store_tx *tx);

/* The number of the database's schema if it lacks a migration; 0 if it is current or empty. */
int64_t migrate_outdated_schema(store_tx *tx);

/* Copies the database of `folder`, which has the schema `number`, to a file in the same folder. */
bool migrate_back_up(const char *folder, int64_t number, kb_error *err);

/* Applies the missing migrations in order of their numbers. They share one transaction, so after a
 * failure the older version still opens the database. */
void migrate_apply(store_tx *tx);
