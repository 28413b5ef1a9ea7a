/* headings.h: the well-known names in tables: of columns, and of outcomes in cells. */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>

#include "model/column_role.h"

typedef enum { MEASURE_UNKNOWN, MEASURE_TIME, MEASURE_MEMORY, MEASURE_RATE } measure_kind;

/* Of several statistics of one measurement, the earliest in this order is the measurement. */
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
    bool is_setting; /* information such as `ratio`, which may describe the input instead */
} heading;

heading heading_read(const char *text);
void heading_free(heading *read);

/* Whether it has a unit of time or of a rate. A size may as well belong to a param. */
bool heading_names_figure(const char *text);

measure_kind measure_of_unit(const char *unit);

/* False where `unit` would make a time out of a column or metric called memory or max_err. */
bool heading_fits_unit(const heading *says, const char *unit);

/* Whether the name of one of an object's members suggests this role. */
bool heading_among_members(const cJSON *object, column_role role);

/* Where the cells of a row disagree, the later one in this order holds. */
typedef enum {
    CELL_OTHER,
    CELL_UNCHECKED, /* it ran, which is no evidence that its answer was right */
    CELL_PASSED,
    CELL_SKIPPED,
    CELL_ERROR,
    CELL_WRONG,
    CELL_OUT_OF_MEMORY,
} cell_outcome;

cell_outcome cell_outcome_of(const char *cell);

/* The same under a heading, which may turn it round: `failed` = True. Only a verdict can pass. */
cell_outcome cell_outcome_under(const char *title, column_role role, const char *cell);
bool says_yes_or_no(const char *text);
bool says_out_of_memory(const char *text); /* accepts NULL */
