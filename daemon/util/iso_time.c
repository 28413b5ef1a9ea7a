#include "util/iso_time.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"

/* An offset must not carry a time into a year that four digits cannot spell. */
#define YEAR_0_MS INT64_C(-62167219200000)
#define YEAR_10000_MS INT64_C(253402300800000)

iso_time iso_time_format(int64_t epoch_ms)
{
    const int ms = (int)((epoch_ms % 1000 + 1000) % 1000);
    const time_t seconds = (time_t)(epoch_ms / 1000 - (epoch_ms % 1000 < 0));
    struct tm utc = {0};
    gmtime_r(&seconds, &utc);
    iso_time out = {""};
    /* strftime() does not pad a year to four digits. */
    size_t length = (size_t)snprintf(out.text, sizeof out.text, "%04lld", utc.tm_year + 1900LL);
    length += strftime(out.text + length, sizeof out.text - length, "-%m-%dT%H:%M:%S", &utc);
    if (ms)
        snprintf(out.text + length, sizeof out.text - length, ".%03dZ", ms);
    else
        snprintf(out.text + length, sizeof out.text - length, "Z");
    return out;
}

static bool take(const char **at, const char *any_of)
{
    const bool found = **at && strchr(any_of, **at);
    *at += found;
    return found;
}

static bool take_number(const char **at, int digits, int most, int *value)
{
    for (*value = 0; digits > 0; digits--, ++*at) {
        if (!isdigit((unsigned char)**at))
            return false;
        *value = *value * 10 + (**at - '0');
    }
    return *value <= most;
}

static bool take_date(const char **at, int64_t *ms)
{
    int year, month, day;
    if (!take_number(at, 4, 9999, &year) || !take(at, "-") || !take_number(at, 2, 12, &month) ||
        !take(at, "-") || !take_number(at, 2, 31, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *ms = (int64_t)timegm(&date) * 1000;
    /* timegm() moves a day that does not exist into another month. */
    return date.tm_mon == month - 1 && date.tm_mday == day;
}

static bool take_time_of_day(const char **at, int64_t *ms)
{
    int hour, minute, second = 0;
    if (!take_number(at, 2, 23, &hour) || !take(at, ":") || !take_number(at, 2, 59, &minute) ||
        (take(at, ":") && !take_number(at, 2, 60, &second)))
        return false;
    *ms += (hour * 3600LL + minute * 60LL + second) * 1000;
    if (!take(at, ".,"))
        return true;
    const char *first = *at;
    for (int64_t weight = 100; isdigit((unsigned char)**at); ++*at, weight /= 10)
        *ms += (**at - '0') * weight;
    return *at > first;
}

static bool take_offset(const char **at, int64_t *ms)
{
    take(at, " ");
    if (!**at || take(at, "Zz"))
        return true;
    const int sign = **at == '-' ? -1 : 1;
    int hours, minutes = 0;
    if (!take(at, "+-") || !take_number(at, 2, 23, &hours) ||
        ((take(at, ":") || **at) && !take_number(at, 2, 59, &minutes)))
        return false;
    *ms -= sign * (hours * 60LL + minutes) * 60000;
    return true;
}

bool iso_time_parse(const char *text, int64_t *epoch_ms, kb_error *err)
{
    const char *at = text;
    int64_t ms = 0;
    bool valid = take_date(&at, &ms);
    if (valid && take(&at, "Tt "))
        valid = take_time_of_day(&at, &ms) && take_offset(&at, &ms);
    if (!valid || *at || ms < YEAR_0_MS || ms >= YEAR_10000_MS)
        return error_set(err, ERROR_INVALID, "\"%.60s\" is not a time such as 2026-12-01T03:00:00Z",
                         text);
    *epoch_ms = ms;
    return true;
}

int64_t http_date_ms(const char *text)
{
    struct tm utc = {0};
    return strptime(text, "%a, %d %b %Y %H:%M:%S GMT", &utc) ? (int64_t)timegm(&utc) * 1000 : 0;
}

int64_t iso_time_max_plausible_ms(void)
{
    return clock_epoch_ms() + INT64_C(86400000);
}

bool iso_time_check_plausible(const char *written, int64_t epoch_ms, kb_error *err)
{
    return epoch_ms <= iso_time_max_plausible_ms() ||
           error_set(err, ERROR_INVALID, "\"%.60s\" is over a day ahead of this machine's clock",
                     written);
}
