/* secret.h: a secret as the configuration names it, {"file": PATH} or {"env": NAME}. It is read
 * anew for each use, so that it can be rotated, and no message ever holds it. */
#pragma once

#include "util/jsonc.h"

bool secret_check(const jsonc *doc, const cJSON *node, kb_error *err); /* NULL is fine */

/* Without the blanks around it; the caller frees it. NULL where it is absent or empty. */
char *secret_read(const cJSON *node, kb_error *err);
