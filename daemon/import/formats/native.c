/* kbenchd's own results: JSON Lines, a JSON list, a page of the API, or the exported CSV. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "import/fields.h"
#include "import/numbers.h"
#include "import/reader.h"
#include "import/words.h"
#include "util/names.h"

enum { RESULTS_TO_PROOFREAD = 100, MAX_SURVEY_BYTES = 16 << 20, DIFFERS = 1 << 8 };

static bool has_field(const cJSON *object, const char *key)
{
    const cJSON *member;
    cJSON_ArrayForEach (member, object) {
        if (member->string && table_same_name(member->string, key) && !cJSON_IsObject(member))
            return true;
    }
    return false;
}

/* Such as `time_ms`. With no `median_ns` or `value` beside it, the file is a plain table. */
static bool is_foreign_figure(const char *name)
{
    return !field_named(name) && heading_names_figure(name);
}

static bool is_result(const cJSON *value)
{
    const bool has_figure =
        has_field(value, "median_ns") || has_field(value, "value") || has_field(value, "reason");
    for (const cJSON *member = has_figure || !cJSON_IsObject(value) ? NULL : value->child; member;
         member = member->next) {
        if (is_foreign_figure(member->string))
            return false;
    }
    return has_field(value, "operator") || has_field(value, "median_ns") ||
           ((has_field(value, "value") || has_field(value, "status")) &&
            !heading_among_members(value, ROLE_OPERATOR));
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

/* Unknown fields are kept, but a misspelt one would put the result into the wrong series. */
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

/* The role that the name of an unknown field suggests: an outcome, information, or else a param.
 * It is cached in job->names, where the bit DIFFERS is the survey's finding. */
static int64_t role_of_extra(import_job *job, const char *name)
{
    const size_t known = strmap_get(&job->names, name);
    if (known != STRMAP_NONE)
        return (int64_t)known;
    heading says = heading_read(name);
    const bool is_info = (says.stat && !*says.subject) || heading_names_figure(name) ||
                         says.role == ROLE_SAMPLES || (says.role == ROLE_INFO && !says.unit);
    const bool tells_outcome =
        says.role == ROLE_VERDICT || says.role == ROLE_STATUS || says.role == ROLE_MESSAGE;
    const column_role role = tells_outcome ? says.role : is_info ? ROLE_INFO : ROLE_PARAM;
    heading_free(&says);
    return job->names.bytes < MAX_SURVEY_BYTES ? *strmap_at(&job->names, name) = role : role;
}

/* The order of an object's members does not count. */
static uint64_t hash_of(const cJSON *value)
{
    uint64_t hash = (uint64_t)value->type + strmap_hash(value->valuestring), bits;
    memcpy(&bits, &value->valuedouble, sizeof bits);
    for (const cJSON *member = value->child; member; member = member->next)
        hash = hash * (member->string ? 1 : 31) + hash_of(member);
    hash = (hash ^ bits ^ strmap_hash(value->string)) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 32;
}

static bool names_case_or_run(const result_field *field)
{
    return field->kind == FIELD_NAME || field->kind == FIELD_TIME ||
           text_equal(field->key, "params") || text_equal(field->key, "side") ||
           text_equal(field->key, "attempt");
}

/* Finds the top-level fields, such as "B", in which results of one case and run differ. Only those
 * become params: any other may be a note that changes every night. What kbenchd wrote itself keeps
 * its params in `params`. */
static bool survey_json(import_job *job, cJSON *result)
{
    if (json_get(result, "run_uuid") ||
        (json_get(result, "timing") &&
         (json_get(result, "device_id") || json_get(result, "software"))))
        return false;
    uint64_t of_case = 0;
    for (const cJSON *member = result->child; member; member = member->next) {
        const result_field *field = field_named(member->string);
        of_case += field && names_case_or_run(field) ? hash_of(member) : 0;
    }
    bool has_extras = false;
    for (const cJSON *member = result->child; member; member = member->next) {
        /* Other objects, such as `counters`, differ whenever a case is measured again. */
        const bool may_be_param =
            !cJSON_IsObject(member) || words_match(member->string, "shape config args");
        if (field_named(member->string) || !may_be_param ||
            (role_of_extra(job, member->string) & ~DIFFERS) != ROLE_PARAM)
            continue;
        has_extras = true;
        char key[20];
        snprintf(key, sizeof key, "%" PRIx64, of_case + strmap_hash(member->string));
        int64_t *earlier = strmap_at(&job->seen, key);
        const int64_t now = (int64_t)(hash_of(member) >> 2) + 1;
        if (*earlier && *earlier != now && role_of_extra(job, member->string) == ROLE_PARAM &&
            !number_has_many_digits(member->valuedouble)) {
            *strmap_at(&job->names, member->string) |= DIFFERS;
            import_warn(job,
                        "\"%.60s\" is taken as a param, since results of one case differ in it",
                        member->string);
        }
        *earlier = now;
    }
    return job->seen.bytes < MAX_SURVEY_BYTES &&
           (has_extras || ++job->kept_values < RESULTS_TO_PROOFREAD);
}

/* A verdict or a status in a field of the file's own. Of other text, only out of memory counts. */
static cell_outcome outcome_in(import_job *job, const cJSON *member, const result_field *field)
{
    const column_role role =
        field ? ROLE_MESSAGE : (column_role)(role_of_extra(job, member->string) & ~DIFFERS);
    if (role == ROLE_MESSAGE) {
        const bool may_tell = cJSON_IsString(member) &&
                              (!field || field->kind == FIELD_NUMBER || field->kind == FIELD_TEXT ||
                               text_equal(field->key, "status"));
        return may_tell && says_out_of_memory(member->valuestring) ? CELL_OUT_OF_MEMORY
                                                                   : CELL_OTHER;
    }
    if (role != ROLE_VERDICT && role != ROLE_STATUS)
        return CELL_OTHER;
    char *text = json_print(member);
    const cell_outcome says = cell_outcome_under(member->string, role, text);
    if (!says && cJSON_IsString(member) && !table_is_missing(member->valuestring))
        import_warn(job, "%.60s: %.60s is kept, but is no verdict such as true or false",
                    member->string, text);
    free(text);
    return says;
}

static void take_extras(import_job *job, cJSON *result)
{
    cell_outcome worst = CELL_OTHER;
    char why[300] = "";
    for (cJSON *member = result->child, *next; member; member = next) {
        next = member->next;
        const result_field *field = field_named(member->string);

        const cell_outcome says = outcome_in(job, member, field);
        if (says > worst) {
            worst = says;
            text_copy(why, sizeof why, cJSON_IsString(member) ? member->valuestring : "");
        }
        if (field || !(role_of_extra(job, member->string) & DIFFERS) ||
            json_get(json_get(result, "params"), member->string))
            continue;
        if (cJSON_IsString(member))
            import_set_param(result, member->string, member->valuestring);
        else if (!cJSON_IsNull(member))
            json_set(json_object_at(result, "params"), member->string, json_copy(member));
        cJSON_Delete(cJSON_DetachItemViaPointer(result, member));
    }
    if (!worst || json_get(result, "reason"))
        return;
    const bool has_figure = import_number(json_get(result, "median_ns")) > 0 ||
                            import_number(json_get(result, "value")) > 0;
    /* A figure was measured whatever a note says, and a result without one has its own status. */
    if (has_figure
            ? worst != CELL_OUT_OF_MEMORY || says_out_of_memory(json_string(result, "status"))
            : worst == CELL_OUT_OF_MEMORY || !json_get(result, "status"))
        import_set_outcome(result, worst, says_yes_or_no(why) ? NULL : why);
}

static bool read_result(import_job *job, cJSON *result, kb_error *err)
{
    if (!cJSON_IsObject(result))
        return error_set(err, ERROR_INVALID, "a result must be an object");
    if (job->emitted < RESULTS_TO_PROOFREAD)
        warn_of_misspellings(job, result);
    if (!json_get(result, "run_uuid"))
        take_extras(job, result);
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
    bool has_foreign_figure = false;
    for (size_t i = 0; table_column(row, "operator") >= 0 && i < row->count; i++)
        has_foreign_figure |= is_foreign_figure(row->cells[i]);
    return table_column(row, "median_ns") >= 0 ||
           (table_column(row, "operator") >= 0 &&
            (table_column(row, "value") >= 0 ||
             (table_column(row, "status") >= 0 && !has_foreign_figure)));
}

/* The export puts an apostrophe before text that a spreadsheet would take for a formula. */
static const char *unguarded(const char *cell)
{
    return cell[0] == '\'' && cell[1] && strchr("=+-@\t\r\n ", cell[1]) ? cell + 1 : cell;
}

/* `pass` may hold fwd and bwd, and a `version` before the figure may be what the rows sweep. */
static column_role role_of_column(import_job *job, const table *rows, int column, const char *cell)
{
    const table_row *header = table_header(rows);
    const char *name = header->cells[column];
    const column_role role = (column_role)role_of_extra(job, name);
    if (role == ROLE_VERDICT || role == ROLE_STATUS)
        return cell_outcome_under(name, role, cell) || table_is_missing(cell) ? role : ROLE_PARAM;
    const bool is_leading =
        column < table_column(header, "median_ns") || column < table_column(header, "value");
    return role == ROLE_INFO && is_leading && !heading_names_figure(name) &&
                   !number_has_many_digits(table_number_or_nan(rows, cell))
               ? ROLE_PARAM
               : role;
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
    if ((is_tolerance || (field && (field->kind == FIELD_NUMBER || field->kind == FIELD_COUNT))) &&
        !(field && isalpha((unsigned char)*cell) && says_out_of_memory(cell))) {
        if (!table_number(rows, column, &number, err))
            return false;
        json_set_number(field ? result : json_object_at(result, "accuracy"),
                        field ? field->key : "tolerance_used", number);
    } else if (!field) {
        /* An unknown column is a param. Kept as a note, it could merge different cases. */
        const bool marked = strncasecmp(name, "params.", 7) == 0;
        const column_role role = marked ? ROLE_PARAM : role_of_column(job, rows, column, cell);
        if (role == ROLE_INFO) {
            import_warn(job, "the column \"%.60s\" is kept in extra_info", name);
            import_set_info(result, name, rows, cell);
        } else if (role != ROLE_PARAM) {
            json_set_string(result, name, cell);
        }
        if (role != ROLE_PARAM)
            return true;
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

static bool read_row(import_job *job, const table *rows, const table_row *row, kb_error *err)
{
    cJSON *result = cJSON_CreateObject();
    bool ok = table_check_width(rows, 0, err);
    for (size_t i = 0; ok && i < row->count; i++)
        ok = read_cell(job, rows, row, (int)i, result, err);
    take_extras(job, result);
    ok = ok && import_visit(job, result, err);
    cJSON_Delete(result);
    return ok;
}

const import_format native_format = {
    .id = "native",
    .is_json = is_json,
    .read_json = read_json,
    .survey_json = survey_json,
    .is_header = is_header,
    .read_row = read_row,
    .is_native = true,
};
