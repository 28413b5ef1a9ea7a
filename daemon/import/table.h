/* table.h: a table as people save it, a row at a time. Cells may be separated by commas,
 * semicolons, tabs or bars, or be aligned above a row of dashes. They come without the space
 * around them. Empty rows and repeats of the header are passed over. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "import/lines.h"

typedef struct {
    char **cells;
    size_t count, capacity;
} table_row;

typedef struct table table;

/* The table under the first line that `is_header` accepts, or NULL. */
table *table_find(line_cursor file, bool (*is_header)(void *context, const table_row *row),
                  void *context);
/* A table with a row for each flat object of a list, which it borrows. Its "lines" count them. */
table *table_of_records(const cJSON *records);
bool table_has_records(const table *rows);

void table_free(table *rows);

const table_row *table_header(const table *rows);
line_cursor table_start(const table *rows); /* the header's line */
line_cursor table_above(const table *rows); /* all the text before that */
size_t table_line(const table *rows);       /* where the row last read began */

/* The next row, valid until the next call. NULL at the end, or where table_check() then fails. */
const table_row *table_next(table *rows);
bool table_check(const table *rows, kb_error *err);
void table_rewind(table *rows);
void table_drop_rows_read(table *rows); /* so that table_rewind() returns to here */

/* Whether the row last read is the header of another aligned table. */
bool table_is_above_dashes(const table *rows);

/* How many comments and totals were passed over so far. */
size_t table_remarks(const table *rows, size_t *first_line);

/* The first column of this name, or -1. Letter case, and spaces against underscores, do not count.
 */
int table_column(const table_row *header, const char *name);
bool table_same_name(const char *a, const char *b);

/* The first of `names` that is the same name by that rule, or NULL. They end with NULL. */
const char *table_name_among(const char *name, const char *const *names);

const char *table_cell(const table_row *row, int column); /* "" where there is none */
size_t table_width(const table_row *row);                 /* without empty cells at the end */

/* Whether a cell is empty, or a word for that such as "NaN" or "N/A". */
bool table_is_missing(const char *cell);

/* The cell of the row last read under this heading. */
const char *table_field(const table *rows, const char *name);

/* Reads a cell of the row last read with the table's decimal mark. `*number` is NaN for what is
 * missing or ran out of memory. It is an error for the cell to be other text, or a number such as
 * 1,234 where nothing tells how to read it. */
bool table_number(const table *rows, int column, double *number, kb_error *err);

/* The same with no error: NaN for all but a number. */
double table_number_or_nan(const table *rows, const char *cell);

/* The same for the number before `end`, as in "1.5 ms". NULL is the end of the cell. */
double table_number_before(const table *rows, const char *cell, const char *end);

/* Fails unless the row last read has about as many cells as the header: no more, and at least
 * `least`. */
bool table_check_width(const table *rows, size_t least, kb_error *err);
