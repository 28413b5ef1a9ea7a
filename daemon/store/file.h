/* file.h: where the database's file is. Nothing outside daemon/store includes it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum { DB_BUSY_TIMEOUT_MS = 5000 };

char *db_path(const char *folder); /* the caller frees it */

/* Refuses a file or folder on a network file system. */
bool db_check_local(const char *path, kb_error *err);
bool db_check_exists(const char *path, kb_error *err); /* and is local */
