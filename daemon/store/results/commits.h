/* commits.h: expands an abbreviated commit hash that a user gave. */
#pragma once

#include "store/store.h"

/* The one commit that starts with `prefix`, among those of `project` unless that is NULL. Gives
 * `prefix` itself where none does, and NULL for NULL; fails the transaction where several do. */
char *store_commit_resolve(store_tx *tx, const char *project, const char *prefix);
