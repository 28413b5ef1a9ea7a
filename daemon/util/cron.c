#include "util/cron.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/alloc.h"
#include "base/text.h"

typedef struct {
    const char *name;
    int min, max;
    const char *words; /* three letters for each value from `min` on */
} cron_field;

static const cron_field fields[] = {
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day of the month", 1, 31, ""},
    {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    {"day of the week", 0, 7, "sunmontuewedthufrisat"},
};

static const char *const shorthands[][2] = {
    {"@hourly", "0 * * * *"},   {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},   {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
};

static bool has(uint64_t bits, int value)
{
    return (bits >> value) & 1;
}

/* Moves `*at` past the value. Gives -1 where there is none. */
static int read_value(const char **at, const char *words, int first)
{
    for (size_t i = 0; words[3 * i]; i++) {
        if (strncasecmp(*at, words + 3 * i, 3) == 0) {
            *at += 3;
            return first + (int)i;
        }
    }
    int value = -1;
    for (; isdigit((unsigned char)**at) && value < 1000; (*at)++)
        value = (value < 0 ? 0 : value * 10) + (**at - '0');
    return value;
}

static bool parse_range(const char *text, const cron_field *field, uint64_t *bits, kb_error *err)
{
    const char *at = text;
    int low = field->min, high = field->max, step = 1;
    if (*at == '*') {
        at++;
    } else {
        low = read_value(&at, field->words, field->min);
        if (*at == '-') {
            at++;
            high = read_value(&at, field->words, field->min);
        } else if (*at != '/') {
            high = low;
        }
    }
    if (*at == '/') {
        at++;
        step = read_value(&at, "", 0);
    }
    if (field->max == 7 && high == 0 && low > 0)
        high = 7; /* as in "sat-sun" */
    if (*at || low < field->min || high > field->max || low > high || step < 1 || step > field->max)
        return error_set(
            err, ERROR_INVALID,
            "the %s must be *, a value from %d to %d or a rising range, with a step of "
            "1 to %d if any; got \"%s\"",
            field->name, field->min, field->max, field->max, text);
    for (int value = low; value <= high; value += step)
        *bits |= UINT64_C(1) << value;
    return true;
}

static bool parse_fields(char *text, cron_spec *spec, kb_error *err)
{
    char *words[COUNT_OF(fields)];
    size_t count = 0;
    for (char *word; (word = strtok_r(text, " \t", &text)); count++) {
        if (count < COUNT_OF(fields))
            words[count] = word;
    }
    if (count != COUNT_OF(fields))
        return error_set(err, ERROR_INVALID,
                         "cron needs 5 fields (minute, hour, day, month, day of the week), got %zu",
                         count);
    spec->either_day = words[2][0] != '*' && words[4][0] != '*';
    uint64_t *bits[] = {&spec->minutes, &spec->hours, &spec->days, &spec->months, &spec->weekdays};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        for (const char *range; (range = strsep(&words[i], ","));) {
            if (!parse_range(range, &fields[i], bits[i], err))
                return false;
        }
    }
    spec->weekdays = (spec->weekdays | spec->weekdays >> 7) & 0x7f; /* 7 is Sunday too */
    return true;
}

static bool has_a_date(const cron_spec *spec)
{
    static const int longest[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    for (int month = 1; month <= 12; month++) {
        if (has(spec->months, month) && __builtin_ctzll(spec->days) <= longest[month - 1])
            return true;
    }
    return spec->either_day;
}

bool cron_parse(const char *text, cron_spec *spec, kb_error *err)
{
    for (size_t i = 0; i < COUNT_OF(shorthands); i++) {
        if (strcasecmp(text, shorthands[i][0]) == 0)
            text = shorthands[i][1];
    }
    *spec = (cron_spec){0};
    char *copy = text_dup(text);
    const bool ok = parse_fields(copy, spec, err);
    free(copy);
    if (ok && !has_a_date(spec))
        return error_set(err, ERROR_INVALID, "\"%s\" never occurs: its months have no such day",
                         text);
    return ok;
}

bool cron_parse_zone(const char *text, cron_zone *zone, kb_error *err)
{
    *zone = text && strcasecmp(text, "UTC") == 0 ? CRON_UTC : CRON_LOCAL;
    if (!text || *zone == CRON_UTC || strcasecmp(text, "local") == 0)
        return true;
    return error_set(err, ERROR_INVALID,
                     "the time zone must be \"local\" or \"UTC\", got \"%s\"; for another, start "
                     "the service with TZ set to it",
                     text);
}

/* Below, times are minutes since 1970. A `wall` time counts them as the zone's clocks show them. */
enum { HOUR = 60, DAY = 24 * HOUR, MAX_REPEAT_MINUTES = 3 * HOUR };

static int64_t wall_at(cron_zone zone, int64_t minute)
{
    const time_t seconds = minute * 60;
    struct tm local;
    return zone == CRON_LOCAL && localtime_r(&seconds, &local) ? minute + local.tm_gmtoff / 60
                                                               : minute;
}

static bool date_matches(const cron_spec *spec, int64_t wall)
{
    const time_t seconds = wall * 60;
    struct tm date;
    gmtime_r(&seconds, &date);
    const bool day = has(spec->days, date.tm_mday), weekday = has(spec->weekdays, date.tm_wday);
    return has(spec->months, date.tm_mon + 1) &&
           (spec->either_day ? day || weekday : day && weekday);
}

static int64_t first_wall_from(const cron_spec *spec, int64_t wall)
{
    for (;;) {
        if (!date_matches(spec, wall))
            wall += DAY - wall % DAY;
        else if (!has(spec->hours, (int)(wall % DAY / HOUR)))
            wall += HOUR - wall % HOUR;
        else if (!has(spec->minutes, (int)(wall % HOUR)))
            wall++;
        else
            return wall;
    }
}

int64_t cron_next_ms(const cron_spec *spec, cron_zone zone, int64_t after_ms)
{
    const int64_t now = after_ms / 60000;
    int64_t latest_shown = 0; /* later than the present, just after the clocks went back */
    for (int64_t minute = now - MAX_REPEAT_MINUTES; minute <= now; minute++) {
        if (wall_at(zone, minute) > latest_shown)
            latest_shown = wall_at(zone, minute);
    }
    const int64_t wanted = first_wall_from(spec, latest_shown + 1);
    const bool every_hour = spec->hours == (1u << 24) - 1;
    for (int64_t minute = now + 1;; minute++) {
        const int64_t wall = wall_at(zone, minute);
        if (wall >= wanted ||
            (every_hour && has(spec->minutes, (int)(wall % HOUR)) && date_matches(spec, wall)))
            return minute * 60000;
        if (minute > now + MAX_REPEAT_MINUTES && wanted - wall > 3 * DAY)
            minute += wanted - wall - 2 * DAY; /* no zone's offset changes by more than this */
    }
}
