/* cron.h: the five fields of crontab(5), and when they next come round. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef struct {
    uint64_t minutes, hours, days, months, weekdays; /* a bit for each value; Sunday is 0 */
    bool either_day; /* both day fields are restricted, so matching one of them is enough */
} cron_spec;

/* Lists, ranges, steps, English names, and @hourly to @yearly. Refuses a date that never comes. */
bool cron_parse(const char *text, cron_spec *spec, kb_error *err);

typedef enum { CRON_LOCAL, CRON_UTC } cron_zone;

/* "UTC", or "local", which NULL means too. */
bool cron_parse_zone(const char *text, cron_zone *zone, kb_error *err);

/* The first time after `after_ms`. A time that daylight saving skips comes as the gap ends. One
 * that it repeats comes once, unless the schedule is for every hour. */
int64_t cron_next_ms(const cron_spec *spec, cron_zone zone, int64_t after_ms);
