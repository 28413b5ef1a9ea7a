/* hours.h: the stretches of a week in which something is allowed, in local time. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum { HOURS_WEEK_MINUTES = 7 * 24 * 60 };

/* {0} allows every minute, until the first stretch is added. */
typedef struct {
    bool restricted;
    uint8_t minute_bits[HOURS_WEEK_MINUTES / 8]; /* from Sunday 00:00 */
} weekly_hours;

/* "22:00-07:00", or with days as cron has them: "mon-fri 19:00-07:00". A stretch that passes
 * midnight belongs to the day on which it starts. */
bool hours_add(weekly_hours *hours, const char *text, kb_error *err);

/* `now_ms` if that is allowed, else when the next stretch starts. */
int64_t hours_next_allowed_ms(const weekly_hours *hours, int64_t now_ms);
