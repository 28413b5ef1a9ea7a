/* Two reports of Nsight Systems: the kernel summary (cuda_gpu_kern_sum), and the trace
 * (cuda_gpu_trace), whose launches of one kernel and grid are its samples. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "import/columns.h"
#include "import/words.h"

static bool has_any(const strv *header, const char *patterns)
{
    size_t i = 0;
    while (i < header->count && !words_match(header->items[i], patterns))
        i++;
    return i < header->count;
}

static bool is_header(const strv *row)
{
    return (table_column(row, "GrdX") >= 0
                ? has_any(row, "duration duration_*")
                : table_column(row, "Instances") >= 0 && has_any(row, "time time_* total_time*") &&
                      has_any(row, "med med_* median* avg avg_* average*")) &&
           has_any(row, "name kernel_name operation");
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

/* Text under the rows is the title of the next report. */
static bool is_row(table_reader *r)
{
    bool has_number = false;
    EACH_COLUMN (c, r)
        has_number = has_number || !isnan(table_number_or_nan(r->rows, c->cell));
    if (!has_number && !r->job->kept_values) {
        import_warn(r->job, "line %zu has no measurements and was left out", r->rows->line);
    } else if (!has_number) {
        import_warn(r->job, "the report ends before line %zu, and the rest was left out",
                    r->rows->line);
        r->rows->cursor.at = r->rows->cursor.end;
    }
    r->job->kept_values += has_number;
    return has_number;
}

/* A row of the summary is a result, and a row of the trace a sample. */
static void read_row(table_reader *r)
{
    if (!is_row(r) || !table_check_width(r->rows, (size_t)r->count))
        return;
    const bool traced = table_column(&r->rows->header, "GrdX") >= 0;
    if (traced && !*table_field(r->rows, "GrdX")) {
        import_warn(r->job, "copies and fills of memory are no kernels and were left out");
        return;
    }
    cJSON *result = columns_result(r);
    json_set_number(result, "samples", table_field_number(r->rows, "Instances"));
    add_extent(result, "grid", r->rows, STRV("GrdX", "GrdY", "GrdZ", "GridXYZ"));
    add_extent(result, "block", r->rows, STRV("BlkX", "BlkY", "BlkZ", "BlockXYZ"));
    columns_set_time(r, result);
    if (traced)
        add_device(result, table_field(r->rows, "Device"));
    (traced ? import_add_sample : import_emit)(r->job, result);
}

/* Old versions write "Average" with no unit, and have only nanoseconds. */
const import_format nsys_format = {
    .id = "nsys",
    .is_header = is_header,
    .layout = "Name=operator,Kernel Name=operator,Operation=operator,"
              "Duration=value,Med=value,Median=value,Avg=value,Average=value:ns",
    .read_row = read_row};
