/* The CSV of Triton's perf_report: columns of params, then one for each impl. Nothing marks where
 * the params end, and only newer versions put the plot's label, with its unit, after each impl. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "import/numbers.h"
#include "import/reader.h"
#include "import/units.h"

typedef struct {
    enum { IMPL, PARAM, UNREAD } role;
    char *name, *unit;
} column_use;

/* An impl may be called 64 or 0.5, but not 12.345678. */
static bool is_figure(const char *cell)
{
    const char *point = strchr(cell, '.');
    return point && strlen(point) > 4 && !isnan(number_parse(cell, MARK_POINT));
}

static bool is_header(const table_row *row)
{
    const size_t width = table_width(row);
    for (size_t i = 1; i < width; i++) {
        if (!*row->cells[i] || is_figure(row->cells[i]))
            return false;
    }
    return width >= 2 && isnan(number_parse(row->cells[0], MARK_POINT)) &&
           !strchr("{[\"", *row->cells[0] ? *row->cells[0] : ' ');
}

/* Brackets that hold no unit, as in "Triton (FP16)", are part of the name. */
static column_use read_heading(const char *heading)
{
    const char *end = heading + strlen(heading), *open = end;
    for (int depth = 0; text_ends_with(heading, ")") && open > heading;) {
        open--;
        depth += (*open == ')') - (*open == '(');
        if (depth == 0)
            break;
    }
    if (open == heading || *open != '(')
        return (column_use){.name = text_dup(heading)};
    char *label = text_format("%.*s", (int)(end - open) - 2, open + 1);
    const bool is_unit = unit_better(label) && (label[1] || *label == 's');
    char *unit = is_unit ? text_dup(label) : unit_in_name(label);
    const size_t length =
        unit || !*label ? (size_t)(open - heading) - (open[-1] == ' ') : strlen(heading);
    free(label);
    return (column_use){.name = text_format("%.*s", (int)length, heading), .unit = unit};
}

static bool mark_named_params(const table *rows, column_use *columns, const char *names,
                              kb_error *err)
{
    char *copy = text_dup(names), *rest = copy;
    bool ok = true;
    for (const char *name; ok && (name = strsep(&rest, ","));) {
        const int column = table_column(table_header(rows), name);
        if (column >= 0)
            columns[column].role = PARAM;
        else
            ok = error_set(err, ERROR_INVALID, "params: there is no column \"%.80s\"", name);
    }
    free(copy);
    return ok;
}

static bool any_cell(table *rows, size_t column, bool (*is_wanted)(const table *, const char *))
{
    const table_row *row;
    while ((row = table_next(rows)) && !is_wanted(rows, table_cell(row, (int)column)))
        continue;
    table_rewind(rows);
    return row != NULL;
}

static bool is_number(const table *rows, const char *cell)
{
    (void)rows;
    return !isnan(number_parse(cell, MARK_POINT));
}

static bool is_fraction(const table *rows, const char *cell)
{
    return fmod(fabs(table_number_or_nan(rows, cell)), 1) > 0;
}

static bool is_text(const table *rows, const char *cell)
{
    return !table_is_missing(cell) && strcasecmp(cell, "inf") != 0 && !is_number(rows, cell);
}

/* Gives the width without the notes that somebody has added on the right. */
static size_t leave_out_notes(import_job *job, table *rows, column_use *columns, size_t width)
{
    for (; width > 2 && !columns[width - 1].unit && any_cell(rows, width - 1, is_text) &&
           !any_cell(rows, width - 1, is_number) && !columns[0].unit;
         width--) {
        columns[width - 1].role = UNREAD;
        import_warn(job, "the column \"%.80s\" has no figures, so it is no impl",
                    columns[width - 1].name);
    }
    return width;
}

static size_t leading_whole_columns(table *rows, size_t first, size_t width)
{
    size_t count = width - 1;
    for (const table_row *row; (row = table_next(rows));) {
        for (size_t i = first + 1; i < count; i++) {
            const char *cell = table_cell(row, (int)i);
            const double number = table_number_or_nan(rows, cell);
            if (table_is_missing(cell) || (!isnan(number) && number != floor(number)))
                count = i;
        }
    }
    table_rewind(rows);
    return count;
}

static bool mark_params(import_job *job, table *rows, column_use *columns, size_t width,
                        kb_error *err)
{
    const size_t first = !*columns[0].name || text_equal(columns[0].name, "Unnamed: 0");
    if (first)
        columns[0].role = UNREAD; /* pandas' index */
    const char *names = import_use_default(job, DEFAULT_PARAMS);
    if (names)
        return mark_named_params(rows, columns, names, err);
    /* Where the columns were reordered, the params are those that have no unit. */
    if (columns[first].unit && !columns[width - 1].unit) {
        for (size_t i = first; i < width; i++)
            columns[i].role = columns[i].unit ? IMPL : PARAM;
        import_warn(job,
                    "the columns with no unit are taken as params; give `params` if they are not");
        return true;
    }
    size_t end = first + 1;
    while (end < width && !columns[end].unit)
        end++;
    if (end >= width && ((end = leading_whole_columns(rows, first, width)) > first + 1 ||
                         (end > first && any_cell(rows, first, is_fraction))))
        import_warn(
            job, "the columns up to \"%.80s\" are taken as params; give `params` if they are not",
            columns[end - 1].name);
    for (size_t i = first; i < end; i++)
        columns[i].role = PARAM;
    return true;
}

/* People's own tables have "time_ms" beside "tflops", which one `unit` cannot serve. */
static void take_unit_from_name(import_job *job, column_use *column)
{
    char *unit = unit_in_name(column->name);
    if (unit_marks_figures(unit)) {
        import_warn(job, "the column \"%.80s\" is taken to be in %.40s", column->name, unit);
        column->unit = unit;
    } else {
        free(unit);
    }
}

static bool read_row(import_job *job, const table *rows, const table_row *row,
                     const column_use *columns, const char *operator_name, kb_error *err)
{
    const table_row *header = table_header(rows);
    const int width = (int)table_width(header);
    cJSON *input = import_result(operator_name, NULL);
    for (int i = 0; i < width; i++) {
        if (columns[i].role == PARAM)
            import_set_cell_param(input, header->cells[i], rows, table_cell(row, i));
    }
    bool ok = table_check_width(rows, row, 2, err);
    for (int i = 0; ok && i < width; i++) {
        double value;
        if (columns[i].role != IMPL)
            continue;
        if (strcasecmp(table_cell(row, i), "inf") == 0)
            value = NAN;
        else if (!(ok = table_number(rows, row, i, &value, err)))
            break;
        cJSON *result = json_copy(input);
        import_set_text(result, "impl", columns[i].name);
        import_set_figure(result, NULL, value, columns[i].unit);
        if (isnan(value))
            import_set_skipped(result, "unsupported", "its cell has no figure");
        ok = import_emit(job, result, err);
    }
    cJSON_Delete(input);
    return ok;
}

static bool read_table(import_job *job, table *rows, kb_error *err)
{
    const size_t width = table_width(table_header(rows));
    column_use *columns = alloc_zeroed(table_header(rows)->count, sizeof *columns);
    for (size_t i = 0; i < width; i++)
        columns[i] = read_heading(table_header(rows)->cells[i]);
    char *operator_name = import_operator_of_file(job);
    bool ok = mark_params(job, rows, columns, leave_out_notes(job, rows, columns, width), err);
    for (size_t i = 0; i < width; i++) {
        if (columns[i].role == IMPL && !columns[i].unit)
            take_unit_from_name(job, &columns[i]);
    }
    for (const table_row *row; ok && (row = table_next(rows));)
        ok = read_row(job, rows, row, columns, operator_name, err);
    for (size_t i = 0; i < width; i++) {
        free(columns[i].name);
        free(columns[i].unit);
    }
    free(columns);
    free(operator_name);
    return ok;
}

const import_format triton_perf_report_format = {.id = "triton-perf-report",
                                                 .is_header = is_header,
                                                 .read_table = read_table,
                                                 .has_no_marks = true};
