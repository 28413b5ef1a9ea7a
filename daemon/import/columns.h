/* columns.h: gives every column of a plain table its role. A role comes from `columns` or `params`,
 * else from a built-in layout, else from a well-known heading whose cells fit it, and last from the
 * column's position. A column that is still in doubt is refused. */
#pragma once

#include "import/headings.h"
#include "import/reader.h"

typedef struct {
    const char *title; /* the heading as it is written */
    heading says;
    column_role role;
    bool is_given; /* by the uploader or the layout */
    bool has_text, has_number, has_gap, has_fraction;
    bool has_outcome, has_count; /* such as "pass" or 1; a number other than 0 and 1 */
    bool has_no, has_failure;    /* False or FAIL; only the latter */
    bool has_units;              /* "1.5 ms" */
    bool has_many_digits;        /* see numbers.h */
    char *only_text;       /* of a column of devices: its one model, or "" if it has several */
    bool has_device_index; /* "cuda:0" or "cpu", which names no model */
} table_column_use;

typedef struct {
    table_column_use *at;
    int count, figures;

    int first[ROLE_COUNT]; /* the first column with each role, or -1 */
} column_roles;

/* `layout` is in the syntax of `columns`, or NULL. Call columns_free() after a failure too. */
bool columns_assign(import_job *job, table *rows, const char *layout, column_roles *roles,
                    kb_error *err);
void columns_free(column_roles *roles);

/* Reads `columns` as an object of roles by heading, which the caller frees. NULL is failure. */
cJSON *columns_parse(const char *text, kb_error *err);

/* Whether a row under a header gives the columns' units, such as "-,-,ms". */
bool columns_is_units_row(const table_row *row);
