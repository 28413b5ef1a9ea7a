/* headings.h: the well-known names in tables: of columns, and of outcomes in cells. */
#pragma once

#include <stdbool.h>

#include "model/column_role.h"

typedef enum { MEASURE_UNKNOWN, MEASURE_TIME, MEASURE_MEMORY, MEASURE_RATE } measure_kind;

/* Of several statistics of one figure, the earliest in this order is the figure. */
typedef enum { STAT_MEDIAN, STAT_MEAN, STAT_MIN, STAT_TAIL, STAT_SPREAD } statistic;

/* What a heading suggests. The cells under it have the last word: see columns.h. */
typedef struct {
    column_role role;
    measure_kind measure; /* by its words, whatever its unit */
    statistic stat;
    char *name;    /* the heading without Triton's "(unit)" */
    char *unit;    /* or NULL */
    char *subject; /* "fwd" for fwd_time_ms, fwd_std and fwd_correct; "" for time_ms */
    bool unit_in_parens;
} heading;

heading heading_read(const char *text);
void heading_free(heading *read);

/* Whether it has a unit of time or of a rate. A size may as well belong to a param. */
bool heading_names_figure(const char *text);

measure_kind measure_of_unit(const char *unit);

typedef enum {
    CELL_OTHER,
    CELL_PASSED,
    CELL_WRONG,
    CELL_UNCHECKED,
    CELL_SKIPPED, /* out of memory too */
    CELL_ERROR,
} cell_outcome;

cell_outcome cell_outcome_of(const char *cell);
bool says_out_of_memory(const char *text); /* accepts NULL */

/* Whether text, in lower case and with its words joined by "_", matches one of the shell patterns
 * in a list that is separated by spaces. */
bool words_match(const char *text, const char *patterns);
