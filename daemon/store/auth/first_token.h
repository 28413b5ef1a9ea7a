/* first_token.h: the token named "first", which a service keeps in the file `token` beside its
 * database so that its owner has a way in. Deleting the file replaces the token at the next start.
 */
#pragma once

#include "store/store.h"

/* Reads the file, or writes a new one with mode 0600, and makes its token valid for writing.
 * Gives the secret, which the caller frees; or NULL. */
char *first_token_ensure(store *db, const char *data_folder, kb_error *err);
