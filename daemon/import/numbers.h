/* numbers.h: numbers as a table spells them, with either decimal mark and with groups of digits. */
#pragma once

#include <stdbool.h>

typedef enum {
    MARK_NONE,   /* it is no number, or has neither a point nor a comma */
    MARK_POINT,  /* 0.5, 1,234,567 */
    MARK_COMMA,  /* 0,5, 1.234.567 */
    MARK_EITHER, /* 1,234 or 1.234 */
} decimal_mark;

decimal_mark number_mark(const char *text);

/* NaN unless the whole text is a finite number. `mark` settles only what is MARK_EITHER. */
double number_parse(const char *text, decimal_mark mark);

bool number_is(const char *text); /* with either mark */

/* Whether it is a fraction with more than three significant digits, as a measurement is and a
 * setting such as 0.125 is not. */
bool number_has_many_digits(double number);
