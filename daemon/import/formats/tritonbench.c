/* tritonbench's CSV and console table: a row for each input, a column for each "IMPL-METRIC". */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "import/columns.h"
#include "import/units.h"
#include "import/words.h"

#define TIMES "latency walltime compile_time cuda_time"
#define USUAL_METRICS TIMES " tflops gbps speedup accuracy gpu_peak_mem"

/* NULL for a column that describes the input, as the first does unless they were reordered. */
static const char *metric_of(const strv *header, size_t at)
{
    const char *dash = strrchr(table_cell(header, (int)at), '-');
    return dash && (at > 0 || words_include(USUAL_METRICS, dash + 1)) ? dash + 1 : NULL;
}

static bool is_header(const strv *row)
{
    for (size_t i = 0; row->count > 1 && i < row->count; i++) {
        if (words_include(USUAL_METRICS, metric_of(row, i)))
            return true;
    }
    return false;
}

/* The parts of a Python tuple, or the text as its only part. */
static strv split_tuple(const char *text)
{
    strv parts = {0};
    if (*text != '(' || !text_ends_with(text, ")")) {
        strv_add(&parts, text);
        return parts;
    }
    int depth = 0;
    for (const char *start = text + 1, *at = start; *at; at++) {
        if (depth == 0 && (*at == ',' || !at[1])) {
            start += strspn(start, " '");
            const int length = (int)(at - start) - (at > start && at[-1] == '\'');
            if (length > 0)
                strv_addf(&parts, "%.*s", length, start);
            start = at + 1;
        }
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
    }
    return parts;
}

static void add_input(const table *rows, cJSON *result, const char *name, const char *cell)
{
    strv names = split_tuple(name), values = split_tuple(cell);
    const bool are_paired = *name == '(' && names.count == values.count;
    for (size_t i = 0; are_paired && i < names.count; i++)
        import_set_param(result, names.items[i], values.items[i]);
    if (!are_paired)
        import_set_cell_param(result, *name ? name : "x_val", rows, cell);
    strv_free(&names);
    strv_free(&values);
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
    if (words_include(TIMES, metric))
        return text_dup("ms");
    if (words_include("gpu_peak_mem cpu_peak_mem", metric))
        return text_dup("GB");
    if (words_include("mem_footprint_compression_ratio", metric))
        return text_dup("x");
    return words_include("accuracy", metric) ? text_dup("share") : unit_in_name(metric);
}

/* Columns of text, paths or dicts. In the JSON, each key of a dict follows after another dash. */
static bool is_description(const char *title)
{
    return words_match(title, "*_best_config* *_compile_time_by_stage* *_determinism* "
                              "*_kernel_source_hash* *_ncu_rep* *_nsys_rep* *_trace");
}

/* A measurement's `subject` is its impl, and its `name` its metric. An input keeps no role. */
static void give_roles(table_reader *r)
{
    EACH_COLUMN (c, r) {
        const char *metric = metric_of(&r->rows->header, (size_t)(c - r->at));
        if (!metric)
            continue;
        c->says = (heading){.subject = text_format("%.*s", (int)(metric - c->title) - 1, c->title),
                            .name = text_dup(metric),
                            .unit = unit_of(metric)};
        c->role = ROLE_IGNORE;
        if (is_description(c->title))
            import_warn(r->job,
                        "configs, traces and other columns that hold no measurement were left out");
        else if (words_include("accuracy", metric))
            c->role = ROLE_VERDICT;
        else if (import_can_read(r->job, metric, c->says.unit))
            c->role = ROLE_VALUE;
    }
}

/* An accuracy is a result of its own only where no measurement carries it. */
static void read_figure(table_reader *r, const column *figure, const cJSON *input)
{
    const char *failure = NULL;
    double accuracy = NAN, value = figure_in(r->rows, figure->cell);
    bool has_number = false;
    EACH_COLUMN (c, r) {
        if (!c->role || !text_equal(c->says.subject, figure->says.subject))
            continue;
        if (figure->role == ROLE_VERDICT && c->role == ROLE_VALUE)
            return;
        has_number |= !isnan(figure_in(r->rows, c->cell));
        if (c->role == ROLE_VERDICT && !isnan(figure_in(r->rows, c->cell)))
            accuracy = figure_in(r->rows, c->cell);
        /* Not a measurement that somebody has edited, such as "21.3 GB/s": that is refused. */
        if (!failure && !table_is_missing(c->cell) && c->cell[strspn(c->cell, "0123456789., ")] &&
            !unit_after_number(c->cell))
            failure = c->cell;
    }
    if (has_number)
        failure = says_out_of_memory(figure->cell) ? figure->cell : NULL;
    if (!failure && isnan(value) && figure->says.unit)
        table_number(r->rows, figure->title, figure->cell); /* refuses all but a gap */
    cJSON *result = json_copy(input);
    json_set_string(result, "impl", figure->says.subject);
    import_set_figure(result,
                      words_include("latency", figure->says.name) ? NULL : figure->says.name, value,
                      figure->says.unit);
    if (figure->role == ROLE_VERDICT)
        json_set_string(result, "better", "higher");
    if (failure)
        import_set_outcome(result, strcasestr(failure, "not supported") ? CELL_SKIPPED : CELL_ERROR,
                           failure);
    else if (isnan(value))
        import_set_outcome(result, CELL_SKIPPED, "its cell is empty");
    else if (!isnan(accuracy))
        import_set_accuracy(result, accuracy == 1);
    import_emit(r->job, result);
}

/* Not a total, a line of a log, or the rest of a message that the console table has wrapped. */
static bool is_input(const table_reader *r, const char *title)
{
    bool is_something = *title;
    EACH_COLUMN (c, r)
        is_something = is_something || !isnan(figure_in(r->rows, c->cell));
    return is_something && r->rows->row.count > 1 && !words_match(title, "average hashes");
}

/* The writer's own file names are op_NAME_ and eight random characters, which would split history.
 */
static cJSON *result_of(const table_reader *r)
{
    if (r->rows->records)
        return import_result(r->rows->records->string, NULL);
    const char *name = import_operator_of_file(r->job);
    const int length = (int)strlen(name);
    cJSON *result = import_result(name, NULL);
    if (r->job->operator_name && text_starts_with(name, "op_") && length > 12 &&
        name[length - 9] == '_')
        json_set_format(result, "operator", "%.*s", length - 12, name + 3);
    return result;
}

static void read_row(table_reader *r)
{
    const column *first = columns_first(r, ROLE_UNKNOWN);
    if (is_header(&r->rows->row) || table_is_above_dashes(r->rows))
        import_fail(r->job, ERROR_INVALID,
                    "another table begins here, and nothing names its operator; send each "
                    "table as a file of its own, as --output-dir writes them");
    if (!is_input(r, first ? first->cell : "")) {
        import_warn(r->job, "line %zu (%.40s) is no input and was left out", r->rows->line,
                    first ? first->cell : "");
        return;
    }
    table_check_width(r->rows, 2);
    cJSON *input = result_of(r);
    EACH_COLUMN (c, r) {
        if (!c->role)
            add_input(r->rows, input, c->title, c->cell);
        if (!c->role && c != first)
            import_warn(r->job, "the column \"%.60s\" is taken as a param", c->title);
    }
    EACH_COLUMN (c, r) {
        if (c->role == ROLE_VALUE || c->role == ROLE_VERDICT)
            read_figure(r, c, input);
    }
    cJSON_Delete(input);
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

/* Reads the cells from `cell` on that have its input and impl, and returns the next one. The list
 * of records bears the operator's name. */
static const cJSON *read_cells(import_job *job, const cJSON *cell, key_parts parts)
{
    const char *key = cell->string, *name = key + strlen(PREFIX);
    const size_t stem = (size_t)(parts.metric - key);
    cJSON *records = cJSON_CreateArray(), *record = json_append(records, cJSON_CreateObject());
    records->string = text_format("%.*s", (int)(parts.input - strlen(INPUT_MARK) - name), name);
    json_set_format(record, "x_val", "%.*s", (int)(parts.impl - 1 - parts.input), parts.input);
    for (; cell && strncmp(cell->string, key, stem) == 0; cell = cell->next) {
        char *title = text_format("%.*s-%s", (int)(parts.metric - 2 - parts.impl), parts.impl,
                                  cell->string + stem);
        json_set(record, title, json_copy(cell));
        free(title);
    }
    columns_read(job, table_of_records(records, &job->error), NULL);
    if (job->error.kind)
        error_prefix(&job->error, "%.200s", key);
    cJSON_Delete(records);
    return cell;
}

/* In a nightly run, "tritonbench_NAME-pass": 0 is all that is left of an operator that crashed. */
static void read_crash(import_job *job, const char *name)
{
    cJSON *result = import_result(NULL, NULL);
    json_set_format(result, "operator", "%.*s", (int)(strlen(name) - strlen(PASS_MARK)), name);
    import_set_outcome(result, CELL_ERROR, "tritonbench failed to run this operator");
    import_emit(job, result);
}

static void read_json(import_job *job, cJSON *root)
{
    for (const cJSON *cell = cells_of(root)->child; cell && !job->error.kind;) {
        const key_parts parts = split_key(cell->string);
        if (parts.impl && *parts.metric && !text_ends_with(cell->string, "-avg") &&
            !text_starts_with(parts.input, "average-")) {
            cell = read_cells(job, cell, parts);
            continue;
        }
        if (!text_starts_with(cell->string, PREFIX) || !text_ends_with(cell->string, PASS_MARK))
            import_warn(job, "averages, and entries that belong to no impl, were left out");
        else if (import_number(cell) == 0)
            read_crash(job, cell->string + strlen(PREFIX));
        cell = cell->next;
    }
}

const import_format tritonbench_format = {.id = "tritonbench",
                                          .is_json = is_json,
                                          .read_json = read_json,
                                          .is_header = is_header,
                                          .give_roles = give_roles,
                                          .read_row = read_row};
