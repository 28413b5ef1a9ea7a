/* backup.h: a copy of the database as it was at one moment, made while others read and write. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Replaces `target`, which is at all times either as it was or whole and on disk. Takes no write
 * lock and reads any version's schema. */
bool store_backup(const char *folder, const char *target, kb_error *err);
