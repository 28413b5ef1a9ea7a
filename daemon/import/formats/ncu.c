/* The CSV of Nsight Compute. The long layout has a row for each launch and metric; the wide one a
 * row for each launch, under a row of units. The launches of one kernel and grid are its samples.
 */
#include <stdlib.h>
#include <string.h>

#include "import/columns.h"
#include "import/units.h"
#include "import/words.h"
#include "model/result.h"

#define DURATION "gpu__time_duration.sum"
#define NO_DURATIONS "the profile has no durations; run ncu with --metrics " DURATION

static bool is_header(const strv *row)
{
    return table_column(row, "Kernel Name") >= 0 &&
           (table_column(row, "Process ID") >= 0 || table_column(row, "Metric Value") >= 0 ||
            table_column(row, DURATION) >= 0);
}

static void read_above(table_reader *r)
{
    for (line_cursor above = r->rows->above; lines_skip_space(&above); lines_advance(&above)) {
        if (lines_start_with(&above, "==ERROR==")) {
            import_warn(r->job, "line %zu: the profile is incomplete: %.*s", above.line,
                        (int)lines_length(&above), above.at);
            *import_note(r->job, "incomplete") = true;
        }
    }
    const column *time = columns_first(r, ROLE_VALUE);
    if (!time || !(columns_first(r, ROLE_METRIC) || words_match(time->title, "gpu_time_*")))
        import_fail(r->job, ERROR_INVALID, NO_DURATIONS);
}

/* A launch can have its duration twice: in a section, and among the metrics asked for by name.
 * Profiles that were joined may repeat a process and an ID, as in containers. */
static bool is_first_duration(table_reader *r)
{
    const table *rows = r->rows;
    const column *metric = columns_first(r, ROLE_METRIC);
    return !metric ||
           (words_match(metric->cell, "duration gpu_time_duration_sum gpu_time_duration_avg") &&
            (table_column(&rows->header, "ID") < 0 ||
             ++*import_note(r->job, "%s %s %s %s", table_field(rows, "Process ID"),
                            table_field(rows, "ID"), table_field(rows, "Grid Size"),
                            digest_text(columns_cell(r, ROLE_OPERATOR)).text) == 1));
}

static void read_launch(table_reader *r, const column *time)
{
    if (r->rows->row.count <= (size_t)(time - r->at))
        table_check_width(r->rows, (size_t)r->count);
    cJSON *result = columns_result(r);
    import_set_param(result, "grid", table_field(r->rows, "Grid Size"));
    import_set_param(result, "block", table_field(r->rows, "Block Size"));
    import_set_text(result, "device_id", table_field(r->rows, "Device"));
    /* It groups digits as the locale does, and never gives nanoseconds three decimals. */
    if (unit_in_ns(time->says.unit ? time->says.unit : columns_cell(r, ROLE_UNIT)) == 1 &&
        number_mark(time->cell) == MARK_EITHER)
        import_set_figure(
            result, "time",
            number_parse(time->cell, strchr(time->cell, '.') ? MARK_COMMA : MARK_POINT), "ns");
    else
        columns_set_time(r, result);
    if (*import_note(r->job, "incomplete"))
        result_add_flag(result, "incomplete", "profiling failed at a later launch");
    import_add_sample(r->job, result);
}

static void read_row(table_reader *r)
{
    const strv *row = &r->rows->row;
    const column *kernel = columns_first(r, ROLE_OPERATOR);
    column *time = columns_first(r, ROLE_VALUE);
    if (is_header(row)) {
        import_fail(r->job, ERROR_INVALID,
                    "a profile with other columns begins here; send it on its own");
    } else if (row->count <= (size_t)(kernel - r->at) || text_starts_with(row->items[0], "==")) {
        import_warn(r->job, "line %zu is no row of the table and was left out: %.200s",
                    r->rows->line, row->items[0]);
    } else if (*kernel->cell && is_first_duration(r)) {
        read_launch(r, time);
    } else if (!columns_first(r, ROLE_METRIC)) {
        free(time->says.unit);
        time->says.unit = text_dup(time->cell);
    }
}

static void finish(import_job *job)
{
    import_warn(job, "of the profile's metrics, only the duration is read");
    if (!job->group_index.count)
        import_fail(job, ERROR_INVALID, NO_DURATIONS);
}

/* With --print-summary, the measurement is an average. */
const import_format ncu_format = {
    .id = "ncu",
    .is_header = is_header,
    .layout =
        "Kernel Name=operator,Metric Name=metric,Metric Unit=unit,Metric Value=value," DURATION
        "=value,Average=value,gpu__time_duration.avg=value,"
        "device__attribute_display_name=device",
    .give_roles = read_above,
    .read_row = read_row,
    .finish = finish};
