/* table.h: a table as people save it, a row at a time. Cells may be separated by commas,
 * semicolons, tabs or bars, or be aligned above a row of dashes. They come without the space
 * around them. Empty rows and repeats of the header are passed over.
 * Errors are sticky: the first one stays in `err`, and no row is read after it. */
#pragma once

#include "base/error.h"
#include "import/lines.h"
#include "import/numbers.h"
#include "util/strv.h"

typedef struct {
    strv header, row;             /* the latter is the row last read */
    size_t line;                  /* where that row began */
    line_cursor start;            /* the header's line */
    line_cursor above;            /* all the text before that */
    line_cursor body, cursor;     /* where the first row and the next one begin */
    size_t remarks, first_remark; /* how many comments and totals were passed over, and where */
    const cJSON *records;         /* NULL unless it is a table of records */
    kb_error *err;

    const cJSON *next_record;
    line_cursor dashes; /* of an aligned table */
    char delimiter;
    decimal_mark mark;
    bool row_ended, bad_text;
} table;

/* The table under the first line that `is_header` accepts as its `header`, or NULL. */
table *table_find(line_cursor file, bool (*is_header)(void *context, table *rows), void *context,
                  kb_error *err);
/* A table with a row for each flat object of a list, which it borrows. Its "lines" count them. */
table *table_of_records(const cJSON *records, kb_error *err);
void table_free(table *rows);

bool table_next(table *rows); /* false at the end, and after an error */

/* Goes back to `body`, and forgets any error: reading on will meet it again. */
void table_rewind(table *rows);

/* Whether the row last read is the header of another aligned table. */
bool table_is_above_dashes(const table *rows);

/* Letter case, and spaces against underscores, do not count. */
bool table_same_name(const char *a, const char *b);
int table_column(const strv *header, const char *name);       /* the first of this name, or -1 */
bool table_has(const strv *header, const char *const *names); /* all of them; they end with NULL */

const char *table_cell(const strv *row, int column); /* "" where there is none */
size_t table_width(const strv *row);                 /* without empty cells at the end */

/* Whether a cell is empty, or a word for that such as "NaN" or "N/A". */
bool table_is_missing(const char *cell);

/* The cell of the row last read under this heading. */
const char *table_field(const table *rows, const char *name);

/* Reads a cell under `title` with the table's decimal mark. It is NaN for what is missing or ran
 * out of memory. It is an error for the cell to be other text, or a number such as 1,234 where
 * nothing tells how to read it. */
double table_number(const table *rows, const char *title, const char *cell);
double table_field_number(const table *rows, const char *title); /* of the row last read */

/* The same with no error: NaN for all but a number. */
double table_number_or_nan(const table *rows, const char *cell);

/* The same for the number before `end`, as in "1.5 ms". NULL is the end of the cell. */
double table_number_before(const table *rows, const char *cell, const char *end);

/* Fails unless the row last read has about as many cells as the header: no more, and at least
 * `least`. */
bool table_check_width(const table *rows, size_t least);
