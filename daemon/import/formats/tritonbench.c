/* tritonbench's CSV and console table: a row for each input, a column for each "IMPL-METRIC". */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "import/reader.h"
#include "import/units.h"
#include "import/words.h"
#include "util/strv.h"

#define TIMES "latency walltime compile_time cuda_time"

static bool is_metric(const char *metric, const char *names)
{
    return metric && words_include(names, metric, strlen(metric));
}

static bool is_usual(const char *metric)
{
    return is_metric(metric, TIMES " tflops gbps speedup accuracy gpu_peak_mem");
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
    return table_number_before(rows, cell, strstr(cell, " (±"));
}

static char *unit_of(const char *metric)
{
    if (is_metric(metric, TIMES))
        return text_dup("ms");
    if (is_metric(metric, "gpu_peak_mem cpu_peak_mem"))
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
    cell_outcome verdict;
    bool has_figures;
} impl_outcome;

static impl_outcome outcome_of(const import_job *job, const table *rows, const table_row *row,
                               size_t column)
{
    const table_row *header = table_header(rows);
    impl_outcome outcome = {0};
    bool has_number = false;
    for (size_t i = 0; i < header->count; i++) {
        if (!same_impl(header, i, column))
            continue;
        const char *cell = table_cell(row, (int)i);
        const double value = figure_in(rows, cell);
        has_number |= !isnan(value);
        if (!is_metric(metric_of(header, i), "accuracy"))
            outcome.has_figures = outcome.has_figures || gives_results(job, header, i);
        else if (!isnan(value))
            outcome.verdict = value == 1 ? CELL_PASSED : CELL_WRONG;
        /* Not a figure that somebody has edited, such as "21.3 GB/s": that is refused. */
        if (!outcome.failure && !table_is_missing(cell) && cell[strspn(cell, "0123456789., ")] &&
            !unit_after_number(cell))
            outcome.failure = cell;
    }
    const char *own = table_cell(row, (int)column);
    if (has_number)
        outcome.failure = says_out_of_memory(own) ? own : NULL;
    return outcome;
}

static void set_outcome(cJSON *result, const impl_outcome *outcome)
{
    if (outcome->failure)
        import_set_outcome(
            result, strcasestr(outcome->failure, "not supported") ? CELL_SKIPPED : CELL_ERROR,
            outcome->failure);
    else if (!json_get(result, "value"))
        import_set_skipped(result, "unsupported", "its cell is empty");
    else if (outcome->verdict)
        import_set_accuracy(result, outcome->verdict == CELL_PASSED);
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
              table_number(rows, (int)column, &value, err);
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
    bool ok = table_check_width(rows, 2, err);
    for (size_t i = 0; ok && i < header->count; i++)
        ok = !metric_of(header, i) || read_cell(job, rows, row, i, input, err);
    cJSON_Delete(input);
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
    bool ok = true;
    for (const table_row *row; ok && (row = table_next(rows));)
        ok = read_row(job, rows, row, operator_name, err);
    free(operator_name);
    return ok;
}

/* Its JSON is the table made flat: "tritonbench_NAME[x_INPUT-IMPL]_METRIC" for each cell. The cells
 * of one input and impl are neighbours. They are made a row again, and read as one. */
#define PREFIX "tritonbench_"
#define INPUT_MARK "[x_"
#define PASS_MARK "-pass"

/* Places in a key. `impl` is NULL for the key of an average, or any other that is no cell's. */
typedef struct {
    const char *input, *impl, *metric;
} key_parts;

static key_parts split_key(const char *key)
{
    const char *mark = strstr(key, INPUT_MARK), *end = strrchr(key, ']');
    if (!text_starts_with(key, PREFIX) || !mark || !end || end < mark || end[1] != '_')
        return (key_parts){0};
    const char *dash = memrchr(mark, '-', (size_t)(end - mark));
    return (key_parts){mark + strlen(INPUT_MARK), dash ? dash + 1 : NULL, end + 2};
}

/* Its nightly runs put the cells under "metrics". */
static const cJSON *cells_of(const cJSON *root)
{
    return cJSON_IsObject(json_get(root, "metrics")) ? json_get(root, "metrics") : root;
}

static bool is_json(const cJSON *first)
{
    const cJSON *cell = cells_of(first)->child;
    return cell && text_starts_with(cell->string, PREFIX) &&
           (strchr(cell->string, '[') || text_ends_with(cell->string, PASS_MARK));
}

/* Reads the cells from `*cell` on that have its input and impl, and moves `*cell` past them. */
static bool read_cells(import_job *job, const cJSON **cell, key_parts parts, kb_error *err)
{
    const char *key = (*cell)->string, *name = key + strlen(PREFIX);
    const size_t stem = (size_t)(parts.metric - key);
    cJSON *records = cJSON_CreateArray(), *record = json_append(records, cJSON_CreateObject());
    json_set_format(record, "x_val", "%.*s", (int)(parts.impl - 1 - parts.input), parts.input);
    for (; *cell && strncmp((*cell)->string, key, stem) == 0; *cell = (*cell)->next) {
        char *title = text_format("%.*s-%s", (int)(parts.metric - 2 - parts.impl), parts.impl,
                                  (*cell)->string + stem);
        json_set(record, title, json_copy(*cell));
        free(title);
    }
    char *operator_name = text_format("%.*s", (int)(parts.input - strlen(INPUT_MARK) - name), name);
    table *rows = table_of_records(records);
    const bool ok = read_row(job, rows, table_next(rows), operator_name, err);
    table_free(rows);
    free(operator_name);
    cJSON_Delete(records);
    return ok || error_prefix(err, "%.200s", key);
}

/* In a nightly run, "tritonbench_NAME-pass": 0 is all that is left of an operator that crashed. */
static bool read_pass(import_job *job, const cJSON *cell, kb_error *err)
{
    if (import_number(cell) != 0)
        return true;
    const char *name = cell->string + strlen(PREFIX);
    cJSON *result = import_result(NULL, NULL);
    json_set_format(result, "operator", "%.*s", (int)(strlen(name) - strlen(PASS_MARK)), name);
    import_set_error(result, "tritonbench failed to run this operator");
    return import_emit(job, result, err);
}

static bool read_json(import_job *job, cJSON *root, kb_error *err)
{
    for (const cJSON *cell = cells_of(root)->child; cell;) {
        const key_parts parts = split_key(cell->string);
        const bool is_average = text_ends_with(cell->string, "-avg") ||
                                (parts.impl && text_starts_with(parts.input, "average-"));
        if (parts.impl && *parts.metric && !is_average) {
            if (!read_cells(job, &cell, parts, err))
                return false;
            continue;
        }
        if (!text_starts_with(cell->string, PREFIX) || !text_ends_with(cell->string, PASS_MARK))
            import_warn(job, "averages, and entries that are no impl's figure, were left out");
        else if (!read_pass(job, cell, err))
            return false;
        cell = cell->next;
    }
    return true;
}

const import_format tritonbench_format = {.id = "tritonbench",
                                          .is_json = is_json,
                                          .read_json = read_json,
                                          .is_header = is_header,
                                          .read_table = read_table};
