/* iso_time.h: ISO 8601 times, to and from milliseconds since the epoch. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef struct {
    char text[40];
} iso_time;

/* "2026-12-01T03:00:00Z", with ".250" before the Z where the time has milliseconds. */
iso_time iso_time_format(int64_t epoch_ms);

/* A date, or a date and a time after 'T' or a space. One with no offset is UTC. */
bool iso_time_parse(const char *text, int64_t *epoch_ms, kb_error *err);

/* The form in HTTP's headers, "Tue, 01 Dec 2026 03:00:00 GMT"; 0 for anything else. */
int64_t http_date_ms(const char *text);

/* A day from now. A later time comes from a wrong clock or a typing mistake. */
int64_t iso_time_max_plausible_ms(void);
bool iso_time_check_plausible(const char *written, int64_t epoch_ms, kb_error *err);
