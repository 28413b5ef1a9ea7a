/* The CSV of FlashInfer's benchmark script. Times are milliseconds. Its columns come and go, so
 * every one that is not known here is a param. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "import/reader.h"

static bool is_header(const table_row *row)
{
    return table_column(row, "routine") >= 0 && table_column(row, "median_time") >= 0;
}

static bool is_param(const char *name, const char *cell)
{
    static const char *const others[] = {"",
                                         "routine",
                                         "median_time",
                                         "std_time",
                                         "tflops",
                                         "tb_per_sec",
                                         "backend",
                                         "refcheck",
                                         "allow_output_mismatch",
                                         "random_seed",
                                         "case_tag",
                                         "generate_repro_command",
                                         "repro_command"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (table_same_name(name, others[i]))
            return false;
    }
    /* These change how the time is taken, so they split a series; but only where they are on. */
    if (table_same_name(name, "use_cupti") || table_same_name(name, "no_cuda_graph"))
        return strcasecmp(cell, "true") == 0;
    return !table_is_missing(cell);
}

/* One version writes tile_tokens_dim before routing_method and leaves it out of the header. The
 * seed, a number between two truth values, shows whether a row has it. -1 where it has not. */
static int unnamed_column(const table *rows, const table_row *row)
{
    const table_row *header = table_header(rows);
    const int seed = table_column(header, "random_seed");
    const bool shifted = seed >= 0 && row->count > table_width(header) &&
                         table_column(header, "tile_tokens_dim") < 0 &&
                         isnan(table_number_or_nan(rows, table_cell(row, seed))) &&
                         !isnan(table_number_or_nan(rows, table_cell(row, seed + 1)));
    return shifted ? table_column(header, "routing_method") : -1;
}

/* The writer's names are like page_size, so "Page Size" is somebody's edit of that. */
static char *as_written(const char *name)
{
    char *key = text_dup(name);
    for (char *at = key; *at; at++)
        *at = (char)(*at == ' ' ? '_' : tolower((unsigned char)*at));
    return key;
}

static void add_params(const table *rows, const table_row *row, int unnamed, cJSON *result)
{
    for (int i = 0; i < (int)row->count; i++) {
        const char *cell = row->cells[i];
        const char *name = i == unnamed
                               ? "tile_tokens_dim"
                               : table_cell(table_header(rows), i - (unnamed >= 0 && i > unnamed));
        if (table_same_name(name, "case_tag") && !table_is_missing(cell))
            import_set_text(result, "label", cell);
        if (!is_param(name, cell))
            continue;
        char *key = as_written(name);
        import_set_cell_param(result, key, rows, cell + (text_starts_with(cell, "torch.") ? 6 : 0));
        free(key);
    }
}

static bool read_row(import_job *job, const table *rows, const table_row *row, kb_error *err)
{
    const table_row *header = table_header(rows);
    const int unnamed = unnamed_column(rows, row), command = table_column(header, "repro_command");
    double time;
    /* The writer never quotes, so the command at the end may have come apart at its commas. */
    const bool may_be_wider = unnamed >= 0 || command + 1 == (int)table_width(header);
    if (((!may_be_wider || row->count < 2) && !table_check_width(rows, row, 2, err)) ||
        !table_number(rows, row, table_column(header, "median_time"), &time, err))
        return false;
    const double tflops =
        table_number_or_nan(rows, table_cell(row, table_column(header, "tflops")));
    const double bandwidth =
        table_number_or_nan(rows, table_cell(row, table_column(header, "tb_per_sec")));
    if (unnamed >= 0)
        import_warn(
            job, "the header lacks tile_tokens_dim, so the later columns were moved back by one");
    cJSON *result = import_result(table_cell(row, table_column(header, "routine")),
                                  table_cell(row, table_column(header, "backend")));
    add_params(rows, row, unnamed, result);
    import_set_figure(result, NULL, time, "ms");
    if (tflops > 0)
        json_set_number(result, "tflop_per_s", tflops);
    if (bandwidth > 0)
        json_set_number(result, "tb_per_s", bandwidth);
    if (isnan(time))
        import_set_error(result, "the row has no median_time");
    return import_emit(job, result, err);
}

static bool read_table(import_job *job, table *rows, kb_error *err)
{
    for (const table_row *row; (row = table_next(rows));) {
        if (table_width(row) == 1)
            import_warn(job, "line %zu has no figures and was left out", table_line(rows));
        else if (!read_row(job, rows, row, err))
            return false;
    }
    return true;
}

const import_format flashinfer_format = {
    .id = "flashinfer", .is_header = is_header, .read_table = read_table};
