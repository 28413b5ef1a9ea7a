#include "import/table.h"

#include <csv.h>
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "import/headings.h"
#include "import/words.h"
#include "util/strmap.h"

enum {
    MAX_ROW_BYTES = 1 << 20,
    MAX_TITLE_BYTES = 16 << 20,
    ROWS_TO_SURVEY = 2000,
    ALIGNED = ' ', /* as a delimiter */
};

static size_t space_at(const char *at, size_t length)
{
    if (length >= 1 && isspace((unsigned char)*at))
        return 1;
    return length >= 2 && memcmp(at, "\u00a0", 2) == 0 ? 2 : 0;
}

/* What was copied from a terminal may still have its colours. */
static char *without_colours(char *text)
{
    for (char *code = text; (code = strstr(code, "\x1b["));) {
        const char *end = code + 2 + strspn(code + 2, "0123456789;");
        if (*end == 'm')
            memmove(code, end + 1, strlen(end + 1) + 1);
        else
            code++;
    }
    return text;
}

static void add_cell(void *bytes, size_t length, void *context)
{
    table *rows = context;
    const char *text = bytes ? bytes : "";
    for (size_t size; (size = space_at(text, length)); length -= size)
        text += size;
    while (length >= 1 && space_at(text + length - 1, 1))
        length--;
    while (length >= 2 && space_at(text + length - 2, 2) == 2)
        length -= 2;
    rows->bad_text |= text_valid_utf8_length(text, length) != length;
    strv_take(&rows->row, without_colours(alloc_checked(strndup(text, length))));
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    ((table *)context)->row_ended = true;
}

/* Feeds the parser a line at a time, so that every row knows its line. */
static bool split_delimited(table *rows, bool one_line)
{
    struct csv_parser parser;
    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)rows->delimiter);
    csv_set_blk_size(&parser, 4096);
    const char *start = rows->cursor.at;
    rows->row_ended = false;
    do {
        csv_parse(&parser, rows->cursor.at, lines_length(&rows->cursor), add_cell, end_row, rows);
        csv_parse(&parser, "\n", 1, add_cell, end_row, rows);
        lines_advance(&rows->cursor);
    } while (!rows->row_ended && !one_line && rows->cursor.at < rows->cursor.end &&
             rows->cursor.at - start < MAX_ROW_BYTES);
    csv_free(&parser);
    return rows->row_ended;
}

/* Whether a column can end at `at`, where the gap between two runs of dashes begins at `gap`. */
static bool is_in_gap(const char *at, const char *end, const char *gap)
{
    return at == end ||
           (*at == ' ' && (gap[1] != ' ' || at + 1 == end || at[1] == ' ' || at[-1] == ' '));
}

/* Each run of dashes is a column, and the dashes count characters rather than bytes. A line with
 * text in a gap, such as a log line, stays one cell so that its pieces are not read as
 * measurements. */
static void split_aligned(table *rows)
{
    const char *at = rows->cursor.at, *end = at + lines_length(&rows->cursor), *cell = at;
    const char *dash = rows->dashes.at, *last = dash + lines_length(&rows->dashes);
    while (last > dash && last[-1] == ' ')
        last--;
    for (; at < end && dash + 1 < last; dash++) {
        for (at++; at < end && (*at & 0xC0) == 0x80;)
            at++;
        if (dash[0] != '-' || dash[1] != ' ')
            continue;
        if (!is_in_gap(at, end, dash + 1)) {
            strv_free(&rows->row);
            cell = rows->cursor.at;
            break;
        }
        if (at < end) {
            add_cell((void *)cell, (size_t)(at - cell), rows);
            cell = at;
        }
    }
    add_cell((void *)cell, (size_t)(end - cell), rows);
    lines_advance(&rows->cursor);
}

static bool split(table *rows, bool one_line)
{
    strv_free(&rows->row);
    rows->bad_text = false;
    rows->line = rows->cursor.line;
    if (lines_start_with(&rows->cursor, "\xEF\xBB\xBF"))
        rows->cursor.at += 3;
    if (lines_length(&rows->cursor) > MAX_ROW_BYTES)
        return false;
    if (rows->delimiter != ALIGNED)
        return split_delimited(rows, one_line);
    split_aligned(rows);
    return true;
}

size_t table_width(const strv *row)
{
    size_t width = row->count;
    while (width > 0 && !*row->items[width - 1])
        width--;
    return width;
}

static bool carries_nothing(const table *rows)
{
    const size_t width = table_width(&rows->row);
    bool repeats_header = width == table_width(&rows->header), is_rule = true;
    for (size_t i = 0; i < width && (repeats_header || is_rule); i++) {
        const char *cell = rows->row.items[i];
        repeats_header = repeats_header && text_equal(cell, rows->header.items[i]);
        is_rule = is_rule && !cell[strspn(cell, "-+:=\x1a")];
    }
    return repeats_header || is_rule;
}

/* A comment, a Markdown fence, or a last row that sums up the others. */
static bool is_remark(const table *rows)
{
    const char *first = rows->row.items[0];
    if (table_width(&rows->row) == 1 && (*first == '#' || text_starts_with(first, "```")))
        return true;
    line_cursor rest = rows->cursor;
    for (size_t i = 0; i < rows->row.count && !lines_skip_space(&rest); i++) {
        if (text_equal(rows->row.items[i], "Total") || text_equal(rows->row.items[i], "TOTAL"))
            return true;
    }
    return false;
}

static bool is_data(table *rows)
{
    if (carries_nothing(rows))
        return false;
    if (!is_remark(rows))
        return true;
    if (rows->remarks++ == 0)
        rows->first_remark = rows->line;
    return false;
}

static bool next_record(table *rows)
{
    const cJSON *record = rows->next_record;
    if (!record || rows->err->kind)
        return false;
    strv_free(&rows->row);
    for (size_t i = 0; i < rows->header.count; i++) {
        const cJSON *value = json_get(record, rows->header.items[i]);
        char *text = !value || cJSON_IsNull(value) ? text_dup("")
                     : cJSON_IsString(value)       ? text_dup(value->valuestring)
                                                   : json_print(value);
        add_cell(text, strlen(text), rows);
        free(text);
    }
    rows->next_record = record->next;
    rows->line++;
    return true;
}

bool table_next(table *rows)
{
    if (rows->records)
        return next_record(rows);
    while (!rows->err->kind && rows->cursor.at < rows->cursor.end) {
        if (!split(rows, false))
            error_set(rows->err, ERROR_INVALID,
                      "a quote is not closed, or the row is longer than %d MiB",
                      MAX_ROW_BYTES >> 20);
        else if (rows->bad_text)
            error_set(rows->err, ERROR_INVALID, "this is not valid UTF-8 text; save it as UTF-8");
        else if (is_data(rows))
            return true;
    }
    return false;
}

void table_rewind(table *rows)
{
    rows->next_record = rows->records ? rows->records->child : NULL;
    rows->cursor = rows->body;
    rows->line = rows->start.line;
    rows->remarks = 0;
    rows->err->kind = ERROR_NONE;
}

/* Unambiguous numbers vote on the decimal mark of the ambiguous ones. A few dissenting cells
 * are probably versions or lists. */
static decimal_mark survey_decimal_mark(table *rows)
{
    size_t votes[MARK_EITHER + 1] = {0};
    for (int count = 0; count < ROWS_TO_SURVEY && table_next(rows); count++) {
        for (size_t i = 0; i < rows->row.count; i++)
            votes[number_mark(rows->row.items[i])] +=
                !table_same_name(table_cell(&rows->header, (int)i), "CC");
    }
    table_rewind(rows);
    if (votes[MARK_COMMA] > 4 * votes[MARK_POINT])
        return MARK_COMMA;
    if (votes[MARK_POINT] > 4 * votes[MARK_COMMA] || (!votes[MARK_COMMA] && rows->delimiter == ','))
        return MARK_POINT;
    return votes[MARK_COMMA] ? MARK_EITHER : MARK_NONE;
}

static bool is_dashes(const line_cursor *line)
{
    return lines_start_with(line, "--") || lines_start_with(line, " --");
}

static bool may_split_by(table *rows, line_cursor line, char delimiter)
{
    if (delimiter != ALIGNED)
        return memchr(line.at, delimiter, lines_length(&line)) != NULL;
    lines_advance(&line);
    rows->dashes = line;
    return is_dashes(&line);
}

table *table_find(line_cursor file, bool (*is_header)(void *context, table *rows), void *context,
                  kb_error *err)
{
    table *rows = alloc_zeroed(1, sizeof *rows);
    *rows = (table){.above = file, .err = err};
    for (; file.at < file.end && file.at - rows->above.at < MAX_TITLE_BYTES; lines_advance(&file)) {
        for (const char *delimiter = " \t;,|"; *delimiter; delimiter++) {
            rows->delimiter = *delimiter;
            rows->cursor = rows->start = file;
            if (!may_split_by(rows, file, *delimiter) || !split(rows, true))
                continue;
            strv_free(&rows->header);
            rows->header = rows->row;
            rows->row = (strv){0};
            rows->body = rows->bad_text ? file : rows->cursor; /* read again, it gives its error */
            if (!is_header(context, rows))
                continue;
            rows->above.end = file.at;
            table_rewind(rows);
            rows->mark = survey_decimal_mark(rows);
            return rows;
        }
    }
    table_free(rows);
    return NULL;
}

table *table_of_records(const cJSON *records, kb_error *err)
{
    table *rows = alloc_zeroed(1, sizeof *rows);
    strmap seen = {0};
    for (const cJSON *record = records->child; record; record = record->next) {
        for (const cJSON *member = record->child; member; member = member->next) {
            if (++*strmap_at(&seen, member->string) == 1)
                add_cell(member->string, strlen(member->string), rows);
        }
    }
    strmap_free(&seen);
    *rows = (table){.records = records, .header = rows->row, .mark = MARK_POINT, .err = err};
    rows->next_record = records->child;
    return rows;
}

void table_free(table *rows)
{
    strv_free(&rows->header);
    strv_free(&rows->row);
    free(rows);
}

bool table_is_above_dashes(const table *rows)
{
    const line_cursor *next = &rows->cursor;
    return rows->delimiter == ALIGNED && is_dashes(next) &&
           memmem(next->at, lines_length(next), "-  -", 4);
}

bool table_same_name(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, " _");
        b += strspn(b, " _");
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return false;
        if (!*a)
            return true;
    }
}

bool table_has(const strv *header, const char *const *names)
{
    while (*names && table_column(header, *names) >= 0)
        names++;
    return !*names;
}

int table_column(const strv *header, const char *name)
{
    for (size_t i = 0; i < header->count; i++) {
        if (table_same_name(header->items[i], name))
            return (int)i;
    }
    return -1;
}

const char *table_cell(const strv *row, int column)
{
    return column >= 0 && (size_t)column < row->count ? row->items[column] : "";
}

const char *table_field(const table *rows, const char *name)
{
    return table_cell(&rows->row, table_column(&rows->header, name));
}

bool table_is_missing(const char *cell)
{
    return !*cell || words_include("nan -nan n/a na #n/a none null -", cell);
}

static bool is_ambiguous(const table *rows, const char *cell)
{
    /* With nothing else to go by, a lone point is a decimal point, as every writer here has it. */
    return (rows->mark == MARK_EITHER || (rows->mark == MARK_NONE && strchr(cell, ','))) &&
           number_mark(cell) == MARK_EITHER;
}

double table_number_or_nan(const table *rows, const char *cell)
{
    return is_ambiguous(rows, cell) ? NAN : number_parse(cell, rows->mark);
}

double table_number_before(const table *rows, const char *cell, const char *end)
{
    if (!end)
        return table_number_or_nan(rows, cell);
    char *digits = text_format("%.*s", (int)(end - cell) - (end > cell && end[-1] == ' '), cell);
    const double number = table_number_or_nan(rows, digits);
    free(digits);
    return number;
}

double table_number(const table *rows, const char *title, const char *cell)
{
    const double number = table_number_or_nan(rows, cell);
    if (isnan(number) && !table_is_missing(cell) && !says_out_of_memory(cell) && !rows->err->kind)
        error_set(rows->err, ERROR_INVALID, "%.80s: \"%.80s\" %s", title, cell,
                  is_ambiguous(rows, cell) ? "may have a decimal mark or a thousands separator; "
                                             "save the file with decimal points and no separators"
                                           : "is not a number");
    return number;
}

double table_field_number(const table *rows, const char *title)
{
    return table_number(rows, title, table_field(rows, title));
}

bool table_check_width(const table *rows, size_t least)
{
    const strv *row = &rows->row;
    const size_t wanted = table_width(&rows->header);
    return (table_width(row) <= wanted && row->count >= least) ||
           error_set(rows->err, ERROR_INVALID, "the row has %zu cells but the header has %zu%s",
                     row->count, wanted, row->count == 1 ? "; a file may hold one table" : "");
}
