/* migrate.h: brings a database up to this version's schema, from the files of migrations/. */
#pragma once

#include "store/store.h"

/* Refuses, without changing it, a file that is not kbenchd's or is from a newer version. */
bool migrate_check(store *db, kb_error *err);

/* Backs an older database up into its `folder`. Then applies the missing migrations, in order of
 * their numbers and in one transaction, so that after a failure the older version still opens it.
 */
bool migrate_apply(store *db, const char *folder, kb_error *err);
