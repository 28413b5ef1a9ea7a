/* migrate.h: brings a database up to this version's schema, from the files of migrations/. */
#pragma once

#include "store/store.h"

/* Refuses, without changing it, a file that is not kbenchd's or is from a newer version. */
bool migrate_check(store *db, kb_error *err);

/* Applies each missing migration, in order of their numbers, in a transaction of its own. */
bool migrate_apply(store *db, kb_error *err);
