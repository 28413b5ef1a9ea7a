#include "import/dates.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "util/iso_time.h"

static bool parse_epoch(const char *text, int64_t *epoch_ms)
{
    const size_t digits = strspn(text, "0123456789");
    char *end;
    const double number = strtod(text, &end);
    if (*end || text[strspn(text, "0123456789.")] || (digits != 10 && digits != 13))
        return false;
    *epoch_ms = (int64_t)(digits == 10 ? number * 1000 : number);
    return true;
}

/* What follows the first of the layouts that fits, or NULL. */
static const char *take(const char *text, const char *const *layouts, struct tm *fields)
{
    for (; *layouts; layouts++) {
        struct tm tried = *fields;
        const char *rest = strptime(text, *layouts, &tried);
        if (rest && !isdigit((unsigned char)*rest) && tried.tm_year >= 70) {
            *fields = tried;
            return rest;
        }
    }
    return NULL;
}

/* Spells the rest as ISO 8601, whose parser then checks the day, the fraction and the zone. */
static bool finish(const char *rest, struct tm fields, int64_t *epoch_ms)
{
    static const char *const clocks[] = {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S",
                                         "%H:%M",       "%H%M%S",   NULL};
    rest += strspn(rest, " ,Tt_");
    const char *after = take(rest, clocks, &fields);
    if (after)
        rest = after;
    const int fraction = *rest == '.' || *rest == ',' ? 1 + (int)strspn(rest + 1, "0123456789") : 0;
    const char *zone = rest + fraction + strspn(rest + fraction, " ");
    if (strncasecmp(zone, "UTC", 3) == 0 || strncasecmp(zone, "GMT", 3) == 0)
        zone += 3;
    char start[32], iso[128];
    strftime(start, sizeof start, "%Y-%m-%dT%H:%M:%S", &fields);
    snprintf(iso, sizeof iso, "%s%.*s%s", start, fraction, rest, zone);
    return iso_time_parse(iso, epoch_ms, &(kb_error){0});
}

static bool parse_as(const char *text, const char *const *layouts, int64_t *epoch_ms)
{
    struct tm fields = {0};
    const char *rest = take(text, layouts, &fields);
    return rest && finish(rest, fields, epoch_ms);
}

static bool parse_any_spelling(const char *text, int64_t *epoch_ms, kb_error *err)
{
    static const char *const certain[] = {
        "%Y-%m-%d",      "%Y/%m/%d",  "%Y.%m.%d", "%d.%m.%Y",     "%d %b %Y",
        "%d-%b-%Y",      "%b %d, %Y", "%b %d %Y", "%a, %d %b %Y", "%a %b %d %H:%M:%S %Y",
        "%a, %b %d, %Y", NULL};
    static const char *const compact[] = {"%Y%m%d-%H%M%S", "%Y%m%d", NULL};
    static const char *const day_first[] = {"%d/%m/%Y", "%d-%m-%Y", NULL};
    static const char *const month_first[] = {"%m/%d/%Y", "%m-%d-%Y", NULL};
    text += strspn(text, " ");
    if (parse_epoch(text, epoch_ms) || iso_time_parse(text, epoch_ms, &(kb_error){0}) ||
        parse_as(text, certain, epoch_ms) ||
        (strspn(text, "0123456789") == 8 && parse_as(text, compact, epoch_ms)))
        return true;
    int64_t other_ms = 0;
    const bool by_day = parse_as(text, day_first, epoch_ms);
    const bool by_month = parse_as(text, month_first, by_day ? &other_ms : epoch_ms);
    if (by_day && by_month && other_ms != *epoch_ms)
        return error_set(err, ERROR_INVALID,
                         "\"%.60s\" may have the day or the month first; write it as YYYY-MM-DD",
                         text);
    return by_day || by_month || iso_time_parse(text, epoch_ms, err); /* which words the error */
}

bool date_parse(const char *text, int64_t *epoch_ms, kb_error *err)
{
    return parse_any_spelling(text, epoch_ms, err) &&
           iso_time_check_plausible(text, *epoch_ms, err);
}
