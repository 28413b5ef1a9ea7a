/* The CSV of Nsight Compute. The long layout has a row for each launch and metric; the wide one a
 * row for each launch, under a row of units. The launches of one kernel and grid are its samples.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "import/numbers.h"
#include "import/reader.h"
#include "import/units.h"
#include "util/digest.h"
#include "util/strv.h"

#define DURATION "gpu__time_duration.sum"

typedef struct {
    int kernel, metric, value; /* `metric` is -1 in the wide layout */
    char wide_unit[32];
    bool incomplete;
    size_t launches;
} layout;

static bool is_header(const table_row *row)
{
    return table_column(row, "Kernel Name") >= 0 &&
           (table_column(row, "Process ID") >= 0 || table_column(row, "Metric Value") >= 0 ||
            table_column(row, DURATION) >= 0);
}

static layout layout_of(const table_row *header)
{
    layout at = {.kernel = table_column(header, "Kernel Name"),
                 .metric = table_column(header, "Metric Name")};
    at.value = table_column(header, at.metric >= 0 ? "Metric Value" : DURATION);
    if (at.value < 0) /* --print-summary */
        at.value = table_column(header, at.metric >= 0 ? "Average" : "gpu__time_duration.avg");
    return at;
}

static bool has_errors(import_job *job, line_cursor above)
{
    bool found = false;
    for (; lines_skip_space(&above); lines_advance(&above)) {
        if (lines_start_with(&above, "==ERROR==")) {
            import_warn(job, "line %zu: the profile is incomplete: %.*s", above.line,
                        (int)lines_length(&above), above.at);
            found = true;
        }
    }
    return found;
}

/* A launch can have its duration twice: in a section, and among the metrics asked for by name.
 * Profiles that were joined may repeat a process and an ID, as in containers. */
static bool is_first_duration(import_job *job, const table *rows, const layout *at,
                              const table_row *row)
{
    const char *metric = table_cell(row, at->metric);
    if (at->metric < 0)
        return true;
    if (!table_name_among(metric, STRV(DURATION, "Duration", "gpu__time_duration.avg")))
        return false;
    char *launch =
        text_format("%s %s %s %s", table_field(rows, "Process ID"), table_field(rows, "ID"),
                    table_field(rows, "Grid Size"), digest_text(table_cell(row, at->kernel)).text);
    const bool first =
        table_column(table_header(rows), "ID") < 0 || ++*strmap_at(&job->names, launch) == 1;
    free(launch);
    return first;
}

static bool read_launch(import_job *job, const table *rows, const layout *at, const table_row *row,
                        kb_error *err)
{
    double time;
    if (row->count <= (size_t)at->value)
        return table_check_width(rows, (size_t)at->value + 1, err);
    const char *unit = at->metric >= 0 ? table_field(rows, "Metric Unit") : at->wide_unit,
               *cell = row->cells[at->value];
    /* It groups digits as the locale does, and never gives nanoseconds three decimals. */
    if (unit_in_ns(unit) == 1 && number_mark(cell) == MARK_EITHER)
        time = number_parse(cell, strchr(cell, '.') ? MARK_COMMA : MARK_POINT);
    else if (!table_number(rows, at->value, &time, err))
        return false;
    cJSON *result = import_result(table_cell(row, at->kernel), NULL);
    import_set_param(result, "grid", table_field(rows, "Grid Size"));
    import_set_param(result, "block", table_field(rows, "Block Size"));
    import_set_text(result, "device", table_field(rows, "device__attribute_display_name"));
    import_set_text(result, "device_id", table_field(rows, "Device"));
    import_set_figure(result, "time", time, unit);
    if (isnan(time))
        import_set_no_figure(result, cell, "a launch has no duration");
    if (at->incomplete)
        import_add_flag(result, "incomplete", "profiling failed at a later launch");
    return import_add_sample(job, result, err);
}

static bool read_table(import_job *job, table *rows, kb_error *err)
{
    layout at = layout_of(table_header(rows));
    at.incomplete = has_errors(job, table_above(rows));
    for (const table_row *row; at.value >= 0 && (row = table_next(rows));) {
        if (is_header(row))
            return error_set(err, ERROR_INVALID,
                             "a profile with other columns begins here; send it on its own");
        if (row->count <= (size_t)at.kernel || text_starts_with(row->cells[0], "==")) {
            import_warn(job, "line %zu is no row of the table and was left out: %.200s",
                        table_line(rows), row->cells[0]);
        } else if (!*table_cell(row, at.kernel)) {
            text_copy(at.wide_unit, sizeof at.wide_unit, table_cell(row, at.value));
        } else if (is_first_duration(job, rows, &at, row)) {
            at.launches++;
            if (!read_launch(job, rows, &at, row, err))
                return false;
        }
    }
    import_warn(job, "of the profile's metrics, only the duration is read");
    return table_check(rows, err) &&
           (at.launches > 0 ||
            error_set(err, ERROR_INVALID,
                      "the profile has no durations; run ncu with --metrics " DURATION));
}

const import_format ncu_format = {.id = "ncu", .is_header = is_header, .read_table = read_table};
