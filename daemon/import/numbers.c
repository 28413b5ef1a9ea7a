#include "import/numbers.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define DIGITS "0123456789"

static size_t group_mark_length(const char *at, char decimal)
{
    static const char *const marks[] = {" ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"};
    if (*at == (decimal == '.' ? ',' : '.'))
        return 1;
    for (size_t i = 0; *at && i < COUNT_OF(marks); i++) {
        if (text_starts_with(at, marks[i]))
            return strlen(marks[i]);
    }
    return 0;
}

static double parse_with(const char *text, char decimal)
{
    char plain[80];
    if (strlen(text) >= sizeof plain)
        return NAN;
    size_t length = 0;
    if (text_starts_with(text, "\u2212")) {
        plain[length++] = '-';
        text += strlen("\u2212");
    } else if (*text == '-' || *text == '+') {
        plain[length++] = *text++;
    }
    size_t digits = strspn(text, DIGITS);
    const bool may_group = digits >= 1 && digits <= 3 && *text != '0';
    for (;;) {
        memcpy(plain + length, text, digits);
        length += digits;
        text += digits;
        const size_t mark = may_group ? group_mark_length(text, decimal) : 0;
        if (!mark || (digits = strspn(text + mark, DIGITS)) != 3)
            break;
        text += mark;
    }
    if (*text == decimal) {
        plain[length++] = '.';
        text++;
    }
    if (text[strspn(text, DIGITS "eE+-")])
        return NAN;
    memcpy(plain + length, text, strlen(text) + 1);
    char *end;
    const double number = strtod(plain, &end);
    return end != plain && !*end && isfinite(number) ? number : NAN;
}

decimal_mark number_mark(const char *text)
{
    if (isalpha((unsigned char)*text) || !strpbrk(text, ".,"))
        return MARK_NONE;
    const bool point = !isnan(parse_with(text, '.')), comma = !isnan(parse_with(text, ','));
    if (point)
        return comma ? MARK_EITHER : MARK_POINT;
    return comma ? MARK_COMMA : MARK_NONE;
}

double number_parse(const char *text, decimal_mark mark)
{
    const double number = parse_with(text, mark == MARK_COMMA ? ',' : '.');
    return isnan(number) ? parse_with(text, mark == MARK_COMMA ? '.' : ',') : number;
}

bool number_is(const char *text)
{
    return !isnan(number_parse(text, MARK_POINT));
}

bool number_has_many_digits(double number)
{
    if (number == floor(number))
        return false;
    char rounded[32];
    snprintf(rounded, sizeof rounded, "%.3g", number);
    return strtod(rounded, NULL) != number;
}
