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

/* The summary has "128    1    1" in one column and the trace has three columns. Either is written
 * as Nsight Compute does: "(128, 1, 1)". */
static void add_extent(cJSON *result, const char *name, const table *rows,
                       const char *const *titles)
{
    text_buffer extent = {0};
    for (; *titles; titles++) {
        const char *cell = table_field(rows, *titles);
        const double size = table_number_or_nan(rows, cell);
        if (titles[1] && !isnan(size))
            text_appendf(&extent, "%s%.0f", extent.length ? ", " : "(", size);
        for (size_t length; !titles[1] && (length = strcspn(cell += strspn(cell, " "), " "));
             cell += length)
            text_appendf(&extent, "%s%.*s", extent.length ? ", " : "(", (int)length, cell);
    }
    if (extent.data)
        json_set_format(json_get(result, "params"), name, "%s)", extent.data);
    free(extent.data);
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

/* A row of the summary is a result, and a row of the trace a sample. */
static bool read_row(import_job *job, const table *rows, const table_row *row, int time_column,
                     const char *unit, kb_error *err)
{
    const table_row *header = table_header(rows);
    const bool traced = is_trace(header);
    double time, launches;
    if (!table_check_width(rows, table_width(header), err) ||
        !table_number(rows, time_column, &time, err) ||
        !table_number(rows, column_of(header, "Instances"), &launches, err))
        return false;
    if (traced && !*table_field(rows, "GrdX")) {
        import_warn(job, "copies and fills of memory are no kernels and were left out");
        return true;
    }
    cJSON *result = import_result(table_cell(row, first_column(header, NAMES)), NULL);
    add_extent(result, "grid", rows, STRV("GrdX", "GrdY", "GrdZ", "GridXYZ"));
    add_extent(result, "block", rows, STRV("BlkX", "BlkY", "BlkZ", "BlockXYZ"));
    import_set_figure(result, "time", time, unit);
    if (isnan(time))
        import_set_no_figure(result, table_cell(row, time_column),
                             traced ? "a launch has no duration" : "the row has no time");
    if (traced)
        add_device(result, table_field(rows, "Device"));
    else
        json_set_number(result, "samples", launches);
    return traced ? import_add_sample(job, result, err) : import_emit(job, result, err);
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
    const int time = is_trace(header) ? column_of(header, "Duration") : first_column(header, TIMES);
    const char *title = table_cell(header, time);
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
        ok = read_row(job, rows, row, time, unit, err);
    }
    free(unit);
    return ok;
}

const import_format nsys_format = {.id = "nsys", .is_header = is_header, .read_table = read_table};
