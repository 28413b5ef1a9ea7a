/* commits.h: finds the commit that a user means by a branch, a tag or the start of a hash. */
#pragma once

#include "store/store.h"

/* The commit as its runs name it, among those of `project` unless that is NULL; NULL for NULL.
 * Fails the transaction where `ref` means several commits, or none. A whole hash always means its
 * commit, so that a client can wait for that commit's first run. */
char *store_commit_resolve(store_tx *tx, const char *project, const char *ref);
