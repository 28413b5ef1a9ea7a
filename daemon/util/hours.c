#include "util/hours.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "util/cron.h"

enum { DAY_MINUTES = 24 * 60, MINUTE_MS = 60000 };

/* Reads "H:MM" or "HH:MM" and moves past it; -1 where there is none. */
static int read_minute(const char **at)
{
    const size_t digits = strspn(*at, "0123456789");
    const char *minutes = *at + digits + 1;
    if (digits < 1 || digits > 2 || (*at)[digits] != ':' || strspn(minutes, "0123456789") != 2)
        return -1;
    const long hour = strtol(*at, NULL, 10), minute = strtol(minutes, NULL, 10);
    *at = minutes + 2;
    return minute < 60 && hour * 60 + minute <= DAY_MINUTES ? (int)(hour * 60 + minute) : -1;
}

static bool read_days(const char *text, size_t length, uint64_t *weekdays, kb_error *err)
{
    cron_spec spec;
    char *line = length ? text_format("0 0 * * %.*s", (int)length, text) : text_dup("@daily");
    const bool ok = cron_parse(line, &spec, err);
    free(line);
    *weekdays = ok ? spec.weekdays : 0;
    return ok;
}

bool hours_add(weekly_hours *hours, const char *text, kb_error *err)
{
    const char *space = strrchr(text, ' '), *at = space ? space + 1 : text;
    const int start = read_minute(&at);
    const int end = start >= 0 && *at++ == '-' ? read_minute(&at) : -1;
    if (end < 0 || *at || start == end || start == DAY_MINUTES)
        return error_set(err, ERROR_INVALID,
                         "\"%.80s\" is not a range of hours such as \"22:00-07:00\" or "
                         "\"sat,sun 00:00-24:00\"",
                         text);
    uint64_t weekdays = 0;
    if (!read_days(text, space ? (size_t)(space - text) : 0, &weekdays, err))
        return false;
    const int length = end > start ? end - start : end + DAY_MINUTES - start;
    for (int day = 0; day < 7; day++) {
        for (int i = 0; (weekdays >> day & 1) && i < length; i++) {
            const int minute = (day * DAY_MINUTES + start + i) % HOURS_WEEK_MINUTES;
            hours->minute_bits[minute / 8] |= (uint8_t)(1U << minute % 8);
        }
    }
    hours->restricted = true;
    return true;
}

static bool is_allowed(const weekly_hours *hours, int64_t at_ms)
{
    const time_t seconds = (time_t)(at_ms / 1000);
    struct tm local;
    localtime_r(&seconds, &local);
    const int minute = local.tm_wday * DAY_MINUTES + local.tm_hour * 60 + local.tm_min;
    return hours->minute_bits[minute / 8] >> minute % 8 & 1;
}

/* Asking the clock for each minute leaves daylight saving to the C library. */
int64_t hours_next_allowed_ms(const weekly_hours *hours, int64_t now_ms)
{
    int64_t at_ms = now_ms;
    while (hours->restricted && !is_allowed(hours, at_ms))
        at_ms += MINUTE_MS - at_ms % MINUTE_MS;
    return at_ms;
}
