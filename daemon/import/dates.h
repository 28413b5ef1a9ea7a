/* dates.h: times as people and other programs spell them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* ISO 8601, mail and git dates, a month by name, or seconds or milliseconds since 1970. One with no
 * zone is UTC. 01/02/2026 is refused, since it is two different days, and so is a time over a
 * day ahead. */
bool date_parse(const char *text, int64_t *epoch_ms, kb_error *err);
