/* tritonbench's CSV and console table: a row for each input, a column for each "IMPL-METRIC". */
#include "import/formats/tritonbench.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "import/units.h"
#include "util/strv.h"

static bool is_metric(const char *metric, const char *name)
{
    return metric && strcasecmp(metric, name) == 0;
}

static bool is_usual(const char *metric)
{
    return is_metric(metric, "latency") || is_metric(metric, "tflops") ||
           is_metric(metric, "gbps") || is_metric(metric, "speedup") ||
           is_metric(metric, "accuracy") || is_metric(metric, "walltime") ||
           is_metric(metric, "compile_time") || is_metric(metric, "cuda_time") ||
           is_metric(metric, "gpu_peak_mem");
}

/* NULL for a column that describes the input, as the first does unless they were reordered. */
static const char *metric_of(const table_row *header, size_t column)
{
    const char *dash = strrchr(table_cell(header, (int)column), '-');
    return dash && (column > 0 || is_usual(dash + 1)) ? dash + 1 : NULL;
}

static bool is_header(const table_row *row)
{
    for (size_t i = 0; row->count > 1 && i < row->count; i++) {
        if (is_usual(metric_of(row, i)))
            return true;
    }
    return false;
}

static bool same_impl(const table_row *header, size_t a, size_t b)
{
    const char *first = metric_of(header, a), *second = metric_of(header, b);
    return first && second && first - header->cells[a] == second - header->cells[b] &&
           strncmp(header->cells[a], header->cells[b], (size_t)(first - header->cells[a])) == 0;
}

/* The parts of a Python tuple, or the text as its only part. */
static cJSON *split_tuple(const char *text)
{
    cJSON *parts = cJSON_CreateArray();
    if (*text != '(' || !text_ends_with(text, ")")) {
        json_append_string(parts, text);
        return parts;
    }
    int depth = 0;
    for (const char *start = text + 1, *at = start; *at; at++) {
        if (depth == 0 && (*at == ',' || !at[1])) {
            start += strspn(start, " '");
            char *part =
                text_format("%.*s", (int)(at - start) - (at > start && at[-1] == '\''), start);
            if (*part)
                json_append_string(parts, part);
            free(part);
            start = at + 1;
        }
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
    }
    return parts;
}

static void add_input(const table *rows, cJSON *result, const char *name, const char *cell)
{
    cJSON *names = split_tuple(name), *values = split_tuple(cell);
    if (*name == '(' && cJSON_GetArraySize(names) == cJSON_GetArraySize(values)) {
        for (const cJSON *key = names->child, *value = values->child; key;
             key = key->next, value = value->next)
            import_set_param(result, key->valuestring, value->valuestring);
    } else {
        import_set_cell_param(result, *name ? name : "x_val", rows, cell);
    }
    cJSON_Delete(names);
    cJSON_Delete(values);
}

/* The console table writes a latency as "0.0123 (±4.5%)". */
static double figure_in(const table *rows, const char *cell)
{
    if (strcasecmp(cell, "true") == 0 || strcasecmp(cell, "false") == 0)
        return strcasecmp(cell, "true") == 0;
    const char *spread = strstr(cell, " (±");
    char *number =
        text_format("%.*s", (int)(spread ? (size_t)(spread - cell) : strlen(cell)), cell);
    const double value = table_number_or_nan(rows, number);
    free(number);
    return value;
}

static char *unit_of(const char *metric)
{
    if (is_metric(metric, "latency") || is_metric(metric, "walltime") ||
        is_metric(metric, "compile_time") || is_metric(metric, "cuda_time"))
        return text_dup("ms");
    if (is_metric(metric, "gpu_peak_mem") || is_metric(metric, "cpu_peak_mem"))
        return text_dup("GB");
    if (is_metric(metric, "mem_footprint_compression_ratio"))
        return text_dup("x");
    return is_metric(metric, "accuracy") ? text_dup("share") : unit_in_name(metric);
}

/* Columns of text, paths or dicts. In the JSON, each key of a dict follows after another dash. */
static bool is_description(const char *title)
{
    for (const char *const *name = STRV("-best_config", "-compile_time_by_stage", "-determinism",
                                        "-kernel_source_hash", "-ncu_rep", "-nsys_rep");
         *name; name++) {
        if (strcasestr(title, *name))
            return true;
    }
    return text_ends_with(title, "_trace");
}

static bool gives_results(const import_job *job, const table_row *header, size_t column)
{
    char *unit = unit_of(metric_of(header, column));
    const bool known = import_knows_unit(job, unit) && !is_description(header->cells[column]);
    free(unit);
    return known;
}

/* What the other cells of this impl say about the one in `column`. */
typedef struct {
    const char *failure;
    double accuracy;
    bool has_figures;
} impl_outcome;

/* Not a figure that somebody has edited, such as "21.3 GB/s": that is refused as no number. */
static bool tells_of_failure(const char *cell)
{
    const char *rest = cell + strspn(cell, "0123456789., ");
    return !table_is_missing(cell) && *rest && !unit_better(rest);
}

static impl_outcome outcome_of(const import_job *job, const table *rows, const table_row *row,
                               size_t column)
{
    const table_row *header = table_header(rows);
    impl_outcome outcome = {.accuracy = NAN};
    bool has_number = false;
    for (size_t i = 0; i < header->count; i++) {
        if (!same_impl(header, i, column))
            continue;
        const char *cell = table_cell(row, (int)i);
        const double value = figure_in(rows, cell);
        has_number |= !isnan(value);
        if (is_metric(metric_of(header, i), "accuracy"))
            outcome.accuracy = value;
        else if (!outcome.has_figures)
            outcome.has_figures = gives_results(job, header, i);
        if (!outcome.failure && tells_of_failure(cell))
            outcome.failure = cell;
    }
    if (has_number)
        outcome.failure = NULL;
    return outcome;
}

static void set_outcome(cJSON *result, const impl_outcome *outcome)
{
    if (outcome->failure && strcasestr(outcome->failure, "not supported"))
        import_set_skipped(result, "unsupported", outcome->failure);
    else if (outcome->failure)
        import_set_error(result, outcome->failure);
    else if (!json_get(result, "value"))
        import_set_skipped(result, "unsupported", "its cell is empty");
    else if (!isnan(outcome->accuracy))
        import_set_accuracy(result, outcome->accuracy == 1);
}

static bool read_cell(import_job *job, const table *rows, const table_row *row, size_t column,
                      const cJSON *input, kb_error *err)
{
    const char *name = table_header(rows)->cells[column],
               *metric = metric_of(table_header(rows), column);
    if (is_description(name)) {
        import_warn(job, "configs, traces and other columns that hold no figure were left out");
        return true;
    }
    const impl_outcome outcome = outcome_of(job, rows, row, column);
    const bool is_accuracy = is_metric(metric, "accuracy"), is_time = is_metric(metric, "latency");
    char *unit = unit_of(metric);
    double value = figure_in(rows, table_cell(row, (int)column));
    const bool wanted = is_accuracy ? !outcome.has_figures : import_can_read(job, metric, unit);
    bool ok = !wanted || outcome.failure || !isnan(value) || !unit ||
              table_number(rows, row, (int)column, &value, err);
    if (ok && wanted) {
        cJSON *result = json_copy(input);
        json_set_format(result, "impl", "%.*s", (int)(metric - name) - 1, name);
        import_set_figure(result, is_time ? NULL : metric, value, unit);
        if (is_accuracy)
            json_set_string(result, "better", "higher");
        set_outcome(result, &outcome);
        ok = import_emit(job, result, err);
    }
    free(unit);
    return ok;
}

/* Not a total, a line of a log, or the rest of a message that the console table has wrapped. */
static bool is_input(const table *rows, const table_row *row, const char *title)
{
    bool is_something = *title;
    for (size_t i = 0; !is_something && i < row->count; i++)
        is_something = !isnan(figure_in(rows, row->cells[i]));
    return is_something && row->count > 1 && !table_same_name(title, "average") &&
           !table_same_name(title, "hashes");
}

static bool read_row(import_job *job, const table *rows, const table_row *row,
                     const char *operator_name, kb_error *err)
{
    const table_row *header = table_header(rows);
    int first_input = 0;
    while (metric_of(header, (size_t)first_input))
        first_input++;
    const char *title = table_cell(row, first_input);
    if (is_header(row) || table_is_above_dashes(rows))
        return error_set(err, ERROR_INVALID,
                         "another table begins here, and nothing names its operator; send each "
                         "table as a file of its own, as --output-dir writes them");
    if (!is_input(rows, row, title)) {
        import_warn(job, "line %zu (%.40s) is no input and was left out", table_line(rows), title);
        return true;
    }
    cJSON *input = import_result(operator_name, NULL);
    for (size_t i = 0; i < table_width(header); i++) {
        if (metric_of(header, i))
            continue;
        add_input(rows, input, header->cells[i], table_cell(row, (int)i));
        if (i > (size_t)first_input)
            import_warn(job, "the column \"%.60s\" is taken as a param", header->cells[i]);
    }
    bool ok = table_check_width(rows, row, 2, err);
    for (size_t i = 0; ok && i < header->count; i++)
        ok = !metric_of(header, i) || read_cell(job, rows, row, i, input, err);
    cJSON_Delete(input);
    return ok;
}

bool tritonbench_read_rows(import_job *job, table *rows, const char *operator_name, kb_error *err)
{
    bool ok = true;
    for (const table_row *row; ok && (row = table_next(rows));)
        ok = read_row(job, rows, row, operator_name, err);
    return ok;
}

static bool read_table(import_job *job, table *rows, kb_error *err)
{
    char *operator_name = import_operator_of_file(job);
    /* The writer's own names are op_NAME_ and eight random characters, which would split history.
     */
    const size_t length = strlen(operator_name);
    if (!job->defaults->operator&& text_starts_with(operator_name, "op_") && length > 12 &&
        operator_name[length - 9] == '_') {
        memmove(operator_name, operator_name + 3, length - 12);
        operator_name[length - 12] = '\0';
    }
    const bool ok = tritonbench_read_rows(job, rows, operator_name, err);
    free(operator_name);
    return ok;
}

const import_format tritonbench_format = {
    .id = "tritonbench", .is_header = is_header, .read_table = read_table};
