/* columns.h: reads a table by the roles of its columns. A role comes from `columns` or `params`,
 * else from the format's layout, and else from its give_roles() or from guess_roles(). */
#pragma once

#include "import/fields.h"
#include "import/reader.h"

typedef struct {
    const char *title; /* the heading as it is written */
    const char *cell;  /* in the row last read */
    heading says;      /* read only for a layout or a guess */
    column_role role;
    const result_field *field; /* of native results, in place of a role */
    bool is_given;             /* by the uploader or the layout */
    bool varies;               /* between two rows of one case */

    /* What guess_roles() finds in the cells. */
    bool has_text, has_number, has_gap, has_fraction;
    bool has_outcome, has_count; /* such as "pass" or 1; a number other than 0 and 1 */
    bool has_no, has_failure;    /* False or FAIL; only the latter */
    bool has_units;              /* "1.5 ms" */
    bool has_many_digits;        /* see numbers.h */
    bool has_small_number;       /* too small to be the seconds since 1970 */
    char *only_text;       /* of a column of devices: its one model, or "" if it has several */
    bool has_device_index; /* "cuda:0" or "cpu", which names no model */
} column;

struct table_reader {
    import_job *job;
    table *rows;
    column *at;
    int count;
};

#define EACH_COLUMN(c, r) for (column * (c) = (r)->at; (c) < (r)->at + (r)->count; (c)++)

/* Gives the columns their roles, calls the format's read_row() for each row, and frees `rows`.
 * An error gets the row's number after the word `place`, unless that is NULL. */
void columns_read(import_job *job, table *rows, const char *place);

bool columns_next_row(table_reader *r);
column *columns_first(const table_reader *r, column_role role);    /* or NULL */
const char *columns_cell(const table_reader *r, column_role role); /* its cell; NULL for a gap */

/* A result with what the row says of all its measurements: names, params, samples and
 * information. */
cJSON *columns_result(table_reader *r);

/* Sets the time of a row that has one measurement, or else makes the result an error. */
void columns_set_time(const table_reader *r, cJSON *result);

/* Reads `columns` and `params` as one object of roles by heading. NULL is failure. */
cJSON *columns_parse(const import_defaults *given, kb_error *err);

/* Gives the roles of the layout, and those of the uploader if the format takes them. */
void columns_take_given(table_reader *r);

/* Finds the columns in which two rows of one case differ. Such a setting becomes a param, and so
 * does such a count of iterations before `end`. Other settings become information. */
void columns_take_sweeps(table_reader *r, const column *end);

/* For table_find(). A header with no fixed names is recognised by the numbers, failures or units
 * under it. `tries` is an int that starts as 0. */
bool guess_is_header(void *tries, table *rows);

/* For a plain table: a role comes from a well-known heading whose cells fit it, and last from the
 * column's position. A column that is still in doubt is refused. */
void guess_roles(table_reader *r);
