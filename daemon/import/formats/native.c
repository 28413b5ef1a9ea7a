/* kbenchd's own results: JSON Lines, a JSON list, a page of the API, or the exported CSV. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "import/fields.h"
#include "import/reader.h"
#include "util/names.h"

enum { RESULTS_TO_PROOFREAD = 100 };

static bool has_field(const cJSON *object, const char *key)
{
    const cJSON *member;
    cJSON_ArrayForEach (member, object) {
        if (member->string && table_same_name(member->string, key) && !cJSON_IsObject(member))
            return true;
    }
    return false;
}

static bool is_result(const cJSON *value)
{
    return has_field(value, "operator") || has_field(value, "median_ns") ||
           ((has_field(value, "value") || has_field(value, "status")) && !has_field(value, "name"));
}

static const cJSON *page_items(const cJSON *value)
{
    const cJSON *items = json_get(value, "items");
    return cJSON_IsArray(items) && !is_result(value) ? items : NULL;
}

static bool is_json(const cJSON *first)
{
    return is_result(page_items(first) ? page_items(first)->child : first);
}

/* A field that is not known is kept, but a misspelt one would file the result in the wrong place.
 */
static void warn_of_misspellings(import_job *job, const cJSON *result)
{
    static const char *const keys[] = {"project", "impl",   "params", "device",
                                       "timing",  "commit", "branch", "commit_time",
                                       "time",    "status", "verdict"};
    const cJSON *member;
    cJSON_ArrayForEach (member, result) {
        name_search search = {.wanted = member->string};
        for (size_t i = 0; !field_named(member->string) && i < COUNT_OF(keys); i++) {
            if (!json_get(result, keys[i]))
                name_search_offer(&search, keys[i]);
        }
        if (search.count && search.nearest[0] && search.distance <= 2)
            import_warn(job, "\"%.60s\" is kept but has no meaning here; did you mean \"%s\"?",
                        member->string, search.nearest);
    }
}

static bool read_result(import_job *job, cJSON *result, kb_error *err)
{
    if (!cJSON_IsObject(result))
        return error_set(err, ERROR_INVALID, "a result must be an object");
    if (job->emitted < RESULTS_TO_PROOFREAD)
        warn_of_misspellings(job, result);
    return import_visit(job, result, err);
}

static bool read_json(import_job *job, cJSON *value, kb_error *err)
{
    const cJSON *items = page_items(value);
    if (!items)
        return read_result(job, value, err);
    if (json_get(value, "next") && !cJSON_IsNull(json_get(value, "next")))
        import_warn(job, "this is one page of a longer list");
    size_t index = 0;
    for (cJSON *item = items->child; item; item = item->next, index++) {
        if (!read_result(job, item, err))
            return error_prefix(err, "items[%zu]", index);
    }
    return true;
}

static bool is_header(const table_row *row)
{
    return table_column(row, "median_ns") >= 0 ||
           (table_column(row, "operator") >= 0 &&
            (table_column(row, "value") >= 0 || table_column(row, "status") >= 0));
}

/* The export puts an apostrophe before text that a spreadsheet would take for a formula. */
static const char *unguarded(const char *cell)
{
    return cell[0] == '\'' && cell[1] && strchr("=+-@\t\r\n ", cell[1]) ? cell + 1 : cell;
}

static bool read_cell(import_job *job, const table *rows, const table_row *row, int column,
                      cJSON *result, kb_error *err)
{
    const char *name = table_cell(table_header(rows), column);
    const char *cell = unguarded(table_cell(row, column));
    const result_field *field = field_named(name);
    const bool is_tolerance = table_same_name(name, "accuracy.tolerance_used");
    double number;
    if (!*cell || !*name)
        return true;
    if (is_tolerance || (field && (field->kind == FIELD_NUMBER || field->kind == FIELD_COUNT))) {
        if (!table_number(rows, row, column, &number, err))
            return false;
        json_set_number(field ? result : json_object_at(result, "accuracy"),
                        field ? field->key : "tolerance_used", number);
    } else if (!field) {
        /* Were it a param and kept as a note, different cases would share one series. */
        const bool marked = strncasecmp(name, "params.", 7) == 0;
        if (!marked)
            import_warn(job, "the column \"%.60s\" is taken as a param", name);
        import_set_cell_param(result, name + (marked ? 7 : 0), rows, cell);
    } else if (field->kind != FIELD_OBJECT && field->kind != FIELD_LIST) {
        json_set_string(result, field->key, cell);
    } else {
        cJSON *parsed = json_parse(cell);
        if (!parsed)
            return error_set(err, ERROR_INVALID, "%s: must be JSON, got \"%.60s\"", name, cell);
        if (cJSON_IsObject(parsed))
            json_merge(parsed, json_get(result, field->key));
        json_set(result, field->key, parsed);
    }
    return true;
}

static bool read_table(import_job *job, table *rows, kb_error *err)
{
    bool ok = true;
    for (const table_row *row; ok && (row = table_next(rows));) {
        cJSON *result = cJSON_CreateObject();
        ok = table_check_width(rows, row, 0, err);
        for (size_t i = 0; ok && i < row->count; i++)
            ok = read_cell(job, rows, row, (int)i, result, err);
        ok = ok && import_visit(job, result, err);
        cJSON_Delete(result);
    }
    return ok;
}

const import_format native_format = {
    .id = "native",
    .is_json = is_json,
    .read_json = read_json,
    .is_header = is_header,
    .read_table = read_table,
    .is_native = true,
};
