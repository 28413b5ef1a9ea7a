/* tritonbench's JSON is its table made flat: "tritonbench_NAME[x_INPUT-IMPL]_METRIC" for each cell.
 * The cells of one input and impl are neighbours. They are made a table again, and read as one. */
#include <stdlib.h>
#include <string.h>

#include "import/formats/tritonbench.h"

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

static void append_quoted(text_buffer *line, const char *text, size_t length)
{
    text_appendf(line, "%s\"", line->length ? "," : "");
    for (const char *at = text; at < text + length; at++)
        text_append(line, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    text_appendf(line, "\"");
}

/* The table of the cells from `*cell` on that have its input and impl. Moves `*cell` past them. */
static char *take_row(const cJSON **cell, key_parts first)
{
    const char *key = (*cell)->string;
    const size_t stem = (size_t)(first.metric - key);
    text_buffer header = {0}, row = {0};
    text_appendf(&header, "x_val");
    append_quoted(&row, first.input, (size_t)(first.impl - 1 - first.input));
    for (; *cell && strncmp((*cell)->string, key, stem) == 0; *cell = (*cell)->next) {
        char *name = text_format("%.*s-%s", (int)(first.metric - 2 - first.impl), first.impl,
                                 (*cell)->string + stem);
        char *value = cJSON_IsString(*cell) ? text_dup((*cell)->valuestring) : json_print(*cell);
        append_quoted(&header, name, strlen(name));
        append_quoted(&row, value, strlen(value));
        free(value);
        free(name);
    }
    text_appendf(&header, "\n%s\n", row.data);
    free(row.data);
    return header.data;
}

static bool is_split_at_commas(void *context, const table_row *row)
{
    (void)context;
    return row->count > 1 && text_equal(row->cells[0], "x_val");
}

static bool read_row(import_job *job, const cJSON **cell, key_parts parts, kb_error *err)
{
    const char *key = (*cell)->string, *name = key + strlen(PREFIX);
    char *operator_name = text_format("%.*s", (int)(parts.input - strlen(INPUT_MARK) - name), name);
    char *text = take_row(cell, parts);
    table *rows = table_find((line_cursor){text, text + strlen(text), 1}, is_split_at_commas, NULL);
    const bool ok =
        rows ? tritonbench_read_rows(job, rows, operator_name, err) && table_check(rows, err)
             : error_set(err, ERROR_INVALID, "this is no name of a cell");
    table_free(rows);
    free(text);
    free(operator_name);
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
            if (!read_row(job, &cell, parts, err))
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

const import_format tritonbench_json_format = {
    .id = "tritonbench", .is_json = is_json, .read_json = read_json};
