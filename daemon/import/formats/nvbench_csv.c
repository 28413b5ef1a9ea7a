/* NVBench's CSV: a row for each state, with its axes before the column Skipped. But the axes of
 * later benchmarks are added at the end, among the summaries, and nothing marks them there. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "import/formats/nvbench.h"
#include "util/strv.h"

static bool is_header(const table_row *row)
{
    return table_column(row, "Benchmark") >= 0 && table_column(row, "Device Name") >= 0 &&
           table_column(row, "Skipped") >= 0;
}

static bool is_own_column(const char *name)
{
    const char *const *own =
        STRV("", "Benchmark", "Device", "Device Name", "Skipped", "Samples", "Noise", "Batch",
             "Rel IQR", "BWPeak", "BWUtil", "HBWPeak", "LoadEff", "StoreEff", "L1HitRate",
             "L2HitRate", "Clock Rate", "Clock Scaling");
    return table_name_among(name, own) || strcasestr(name, "(pow2)") || strcasestr(name, "sec)") ||
           strcasestr(name, "(bytes)");
}

static void add_params(import_job *job, const table *rows, const table_row *row, cJSON *result)
{
    const table_row *header = table_header(rows);
    const int last_axis = table_column(header, "Skipped") - 1;
    for (int i = 0; i < (int)row->count; i++) {
        const char *name = table_cell(header, i);
        if (!*row->cells[i] || is_own_column(name))
            continue;
        import_set_cell_param(result, name, rows, row->cells[i]);
        if (i > last_axis)
            import_warn(job,
                        "the column \"%.60s\" is taken as a param, though it may be a summary; "
                        "NVBench's JSON tells them apart",
                        name);
    }
}

/* The first of these columns that has a figure in this row, or NaN. */
static bool first_figure(const table *rows, const table_row *row, const char *const *names,
                         double *figure, kb_error *err)
{
    for (*figure = NAN; *names && isnan(*figure); names++) {
        if (!table_number(rows, row, table_column(table_header(rows), *names), figure, err))
            return false;
    }
    return true;
}

static bool read_row(import_job *job, const table *rows, const table_row *row, kb_error *err)
{
    const table_row *header = table_header(rows);
    double cold, warm, samples, bandwidth;
    if (!table_check_width(rows, row, (size_t)table_column(header, "Skipped") + 1, err) ||
        !first_figure(rows, row, STRV("GPU Time (sec)", "CPU Time (sec)"), &cold, err) ||
        !first_figure(rows, row, STRV("Batch GPU (sec)"), &warm, err) ||
        !first_figure(rows, row, STRV("Samples"), &samples, err) ||
        !first_figure(rows, row, STRV("GlobalMem BW (bytes/sec)"), &bandwidth, err))
        return false;
    cJSON *result = import_result(table_cell(row, table_column(header, "Benchmark")), NULL);
    import_set_text(result, "device", table_cell(row, table_column(header, "Device Name")));
    import_set_text(result, "device_id", table_cell(row, table_column(header, "Device")));
    add_params(job, rows, row, result);
    cJSON *batch = warm > 0 ? json_copy(result) : NULL;
    import_set_figure(result, NULL, cold, "s");
    json_set_number(result, "samples", isnan(cold) ? NAN : samples);
    json_set_number(result, "tb_per_s", bandwidth / 1e12);
    const bool skipped = table_same_name(table_cell(row, table_column(header, "Skipped")), "Yes");
    if (skipped)
        import_set_skipped(result, "unsupported",
                           "skipped or failed; only NVBench's JSON says why");
    return nvbench_emit_times(job, result, !skipped && isnan(cold), batch, warm, err);
}

static bool read_table(import_job *job, table *rows, kb_error *err)
{
    bool ok = true;
    for (const table_row *row; ok && (row = table_next(rows));)
        ok = read_row(job, rows, row, err);
    return ok;
}

const import_format nvbench_csv_format = {
    .id = "nvbench", .is_header = is_header, .read_table = read_table};
