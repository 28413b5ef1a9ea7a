/* Two reports of Nsight Systems: the kernel summary (cuda_gpu_kern_sum), and the trace
 * (cuda_gpu_trace), whose launches of one kernel and grid are its samples. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "import/reader.h"
#include "import/units.h"
#include "util/strv.h"

/* The column called `word`, with or without a unit in brackets after it. */
static int column_of(const table_row *header, const char *word)
{
    for (size_t i = 0; i < header->count; i++) {
        char name[32];
        text_copy(name, sizeof name, header->cells[i]);
        name[strcspn(name, "(")] = '\0';
        if (table_same_name(name, word))
            return (int)i;
    }
    return -1;
}

static int first_column(const table_row *header, const char *const *words)
{
    int column = -1;
    for (; column < 0 && *words; words++)
        column = column_of(header, *words);
    return column;
}

static const char *const NAMES[] = {"Name", "Kernel Name", "Operation", NULL};
static const char *const TIMES[] = {"Med", "Median", "Avg", "Average", NULL};

static bool is_trace(const table_row *header)
{
    return column_of(header, "Duration") >= 0 && column_of(header, "GrdX") >= 0;
}

static bool is_header(const table_row *row)
{
    return first_column(row, NAMES) >= 0 &&
           (is_trace(row) || (column_of(row, "Instances") >= 0 && first_column(row, TIMES) >= 0 &&
                              (column_of(row, "Total Time") >= 0 || column_of(row, "Time") >= 0)));
}

/* "  128    1    1" is written as Nsight Compute does: "(128, 1, 1)". */
static void add_extent(cJSON *result, const char *name, const char *cell)
{
    text_buffer extent = {0};
    for (size_t length; (length = strcspn(cell += strspn(cell, " "), " ")); cell += length)
        text_appendf(&extent, "%s%.*s", extent.length ? ", " : "(", (int)length, cell);
    if (extent.data)
        json_set_format(json_get(result, "params"), name, "%s)", extent.data);
    free(extent.data);
}

static bool read_row(import_job *job, const table *rows, const table_row *row, const char *unit,
                     kb_error *err)
{
    const table_row *header = table_header(rows);
    double time, launches;
    if (!table_check_width(rows, row, table_width(header), err) ||
        !table_number(rows, row, first_column(header, TIMES), &time, err) ||
        !table_number(rows, row, column_of(header, "Instances"), &launches, err))
        return false;
    cJSON *result = import_result(table_cell(row, first_column(header, NAMES)), NULL);
    add_extent(result, "grid", table_cell(row, column_of(header, "GridXYZ")));
    add_extent(result, "block", table_cell(row, column_of(header, "BlockXYZ")));
    import_set_figure(result, "time", time, unit);
    json_set_number(result, "samples", launches);
    if (isnan(time))
        import_set_error(result, "the row has no time");
    return import_emit(job, result, err);
}

static void add_extent_of(cJSON *result, const char *name, const table *rows, const table_row *row,
                          const char *const *axes)
{
    double sizes[3];
    for (int i = 0; i < 3; i++)
        sizes[i] =
            table_number_or_nan(rows, table_cell(row, column_of(table_header(rows), axes[i])));
    json_set_format(json_get(result, "params"), name, "(%.0f, %.0f, %.0f)", sizes[0], sizes[1],
                    sizes[2]);
}

/* "NVIDIA L20 (0)" is a model and an index. */
static void add_device(cJSON *result, const char *cell)
{
    const char *index = strrchr(cell, '(');
    if (!index || index == cell || index[-1] != ' ' || !text_ends_with(index, ")")) {
        import_set_text(result, "device", cell);
        return;
    }
    json_set_format(result, "device", "%.*s", (int)(index - 1 - cell), cell);
    json_set_format(result, "device_id", "%.*s", (int)strlen(index) - 2, index + 1);
}

static bool read_launch(import_job *job, const table *rows, const table_row *row, const char *unit,
                        kb_error *err)
{
    const table_row *header = table_header(rows);
    double time;
    if (!table_check_width(rows, row, table_width(header), err) ||
        !table_number(rows, row, column_of(header, "Duration"), &time, err))
        return false;
    if (!*table_cell(row, column_of(header, "GrdX"))) {
        import_warn(job, "copies and fills of memory are no kernels and were left out");
        return true;
    }
    cJSON *result = import_result(table_cell(row, first_column(header, NAMES)), NULL);
    add_extent_of(result, "grid", rows, row, STRV("GrdX", "GrdY", "GrdZ"));
    add_extent_of(result, "block", rows, row, STRV("BlkX", "BlkY", "BlkZ"));
    add_device(result, table_cell(row, column_of(header, "Device")));
    import_set_figure(result, "time", time, unit);
    if (isnan(time))
        import_set_error(result, "a launch has no duration");
    return import_add_sample(job, result, err);
}

static bool has_number(const table *rows, const table_row *row)
{
    for (size_t i = 0; i < row->count; i++) {
        if (!isnan(table_number_or_nan(rows, row->cells[i])))
            return true;
    }
    return false;
}

static bool read_table(import_job *job, table *rows, kb_error *err)
{
    const table_row *header = table_header(rows);
    const bool traced = is_trace(header);
    const char *title =
        table_cell(header, traced ? column_of(header, "Duration") : first_column(header, TIMES));
    /* Old versions name no unit, and have only nanoseconds. */
    char *unit = table_same_name(title, "Average") ? text_dup("ns") : unit_in_name(title);
    bool ok = true, begun = false;
    for (const table_row *row; ok && (row = table_next(rows));) {
        if (!has_number(rows, row) && !begun) {
            import_warn(job, "line %zu has no figures and was left out", table_line(rows));
            continue;
        }
        if (!has_number(rows, row)) {
            import_warn(job, "the report ends before line %zu, and the rest was left out",
                        table_line(rows));
            break;
        }
        begun = true;
        ok = (traced ? read_launch : read_row)(job, rows, row, unit, err);
    }
    free(unit);
    return ok;
}

const import_format nsys_format = {.id = "nsys", .is_header = is_header, .read_table = read_table};
