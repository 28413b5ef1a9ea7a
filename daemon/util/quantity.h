/* quantity.h: sizes, durations and measurements as people write them. The unit is never guessed. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/text.h"

bool quantity_parse_size(const char *text, int64_t *bytes, kb_error *err);  /* "100 GB", "2GiB" */
bool quantity_parse_duration(const char *text, int64_t *ms, kb_error *err); /* "90s", "1h30m" */

/* "15.2 µs" or "812 GB/s". A NULL unit is nanoseconds. */
text_quantity quantity_text(double value, const char *unit);
