/* quantity.h: sizes and durations as people write them. The unit is never guessed. */
#pragma once

#include <stdint.h>

#include "base/error.h"

bool quantity_parse_size(const char *text, int64_t *bytes, kb_error *err);  /* "100 GB", "2GiB" */
bool quantity_parse_duration(const char *text, int64_t *ms, kb_error *err); /* "90s", "1h30m" */
