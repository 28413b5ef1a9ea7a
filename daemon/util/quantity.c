#include "util/quantity.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_QUANTITY 0x1p53 /* what JSON carries exactly */

typedef struct {
    const char *name;
    double factor;
} unit_size;

static const unit_size size_units[] = {
    {"B", 1},        {"kB", 1e3},     {"MB", 1e6},     {"GB", 1e9},     {"TB", 1e12},
    {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}, {0},
};

static const unit_size duration_units[] = {
    {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"min", 60e3}, {"h", 3600e3}, {"d", 86400e3}, {0},
};

/* Adds one number and its unit to `*total`, and moves `*at` past them and any spaces. */
static bool read_term(const char **at, const unit_size *units, double *total)
{
    const char *start = *at + strspn(*at, " ");
    char *end = NULL;
    const double number = strtod(start, &end);
    if (end == start || end != start + strspn(start, "0123456789."))
        return false;
    const char *name = end + strspn(end, " ");
    size_t length = 0;
    while (isalpha((unsigned char)name[length]))
        length++;
    for (; units->name; units++) {
        if (strlen(units->name) == length && strncasecmp(units->name, name, length) == 0) {
            *total += number * units->factor;
            *at = name + length + strspn(name + length, " ");
            return true;
        }
    }
    return false;
}

static bool store(const char *text, double total, int64_t *value, kb_error *err)
{
    if (total > MAX_QUANTITY)
        return error_set(err, ERROR_INVALID, "\"%.40s\" is too large", text);
    *value = llround(total);
    return true;
}

bool quantity_parse_size(const char *text, int64_t *bytes, kb_error *err)
{
    double total = 0;
    const char *at = text;
    if (!read_term(&at, size_units, &total) || *at)
        return error_set(err, ERROR_INVALID,
                         "\"%.40s\" is not a size such as \"100 GB\" or \"1.5 GiB\"; the units are "
                         "B, kB, MB, GB, TB, KiB, MiB, GiB and TiB",
                         text);
    return store(text, total, bytes, err);
}

bool quantity_parse_duration(const char *text, int64_t *ms, kb_error *err)
{
    double total = 0;
    const char *at = text;
    do {
        if (!read_term(&at, duration_units, &total))
            return error_set(err, ERROR_INVALID,
                             "\"%.40s\" is not a duration such as \"90s\" or \"1h30m\"; the units "
                             "are ms, s, m, h and d",
                             text);
    } while (*at);
    return store(text, total, ms, err);
}

text_quantity quantity_text(double value, const char *unit)
{
    if (!unit || text_equal(unit, "ns"))
        return text_duration(value);
    if (text_equal(unit, "bytes") && value >= 1000)
        return text_size(value);
    text_quantity out;
    const bool whole = fabs(value) >= 999.5 && fabs(value) < 1e9;
    char *text = whole ? text_format("%.0f %s", value, unit) : text_format("%.3g %s", value, unit);
    text_copy(out.text, sizeof out.text, text);
    free(text);
    return out;
}
