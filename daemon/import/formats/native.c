/* kbenchd's own results: JSON Lines, a JSON list, a page of the API, or the exported CSV. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "import/columns.h"
#include "import/json_stream.h"
#include "import/words.h"
#include "util/names.h"

enum { RESULTS_TO_PROOFREAD = 100, MAX_NAMES_BYTES = 16 << 20 };

/* What job->notes holds for an unknown field: its role, three findings, and its number. */
enum {
    ROLE_BITS = 0xFF,
    DIFFERS = 1 << 8,
    IS_KNOWN_PARAM = 1 << 9,
    IS_MEASURED = 1 << 10,
    NUMBER_SHIFT = 11
};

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
    const bool is_whole =
        has_field(value, "median_ns") || has_field(value, "value") || has_field(value, "reason");
    for (const cJSON *member = is_whole || !cJSON_IsObject(value) ? NULL : value->child; member;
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
 * It comes as the field's note. */
static int64_t note_of_extra(import_job *job, const char *name)
{
    const size_t known = strmap_get(&job->notes, name);
    if (known != STRMAP_NONE)
        return (int64_t)known;
    heading says = heading_read(name);
    column_role role = ROLE_PARAM;
    if (says.role == ROLE_VERDICT || says.role == ROLE_STATUS || says.role == ROLE_MESSAGE ||
        says.role == ROLE_SAMPLES)
        role = says.role;
    else if ((says.stat && !*says.subject) || heading_names_figure(name))
        role = ROLE_INFO;
    else if (words_match(name, "*warmup*"))
        role = ROLE_SAMPLES;
    else if (says.role == ROLE_INFO)
        role = says.is_setting || words_match(name, "+version") ? ROLE_SETTING : ROLE_INFO;
    const int64_t note = role | (says.role == ROLE_PARAM ? IS_KNOWN_PARAM : 0) |
                         (int64_t)job->notes.count << NUMBER_SHIFT;
    heading_free(&says);
    if (job->notes.bytes < MAX_NAMES_BYTES)
        return *strmap_at(&job->notes, name) = note;
    import_fail(job, ERROR_TOO_LARGE, "the names of unknown fields may take up to %d MiB",
                MAX_NAMES_BYTES >> 20);
    return ROLE_INFO;
}

/* Most objects, such as `counters`, differ whenever a case is measured again. */
static int64_t note_of_member(import_job *job, const cJSON *member)
{
    if (field_named(member->string) ||
        (cJSON_IsObject(member) && !words_match(member->string, "shape config args")))
        return ROLE_UNKNOWN;
    return note_of_extra(job, member->string);
}

/* The caller frees it. */
static char *text_of(cJSON *member)
{
    if (cJSON_IsObject(member))
        json_sort_keys(member);
    return cJSON_IsString(member) ? text_dup(member->valuestring) : json_print(member);
}

/* What kbenchd wrote itself keeps its params in `params`. */
static bool may_have_loose_params(const cJSON *result)
{
    return cJSON_IsObject(result) && !json_get(result, "run_uuid") &&
           !(json_get(result, "timing") &&
             (json_get(result, "device_id") || json_get(result, "software")));
}

static bool has_figure(const cJSON *result)
{
    return import_number(json_get(result, "median_ns")) > 0 ||
           import_number(json_get(result, "value")) > 0;
}

static uint64_t hash_of(const cJSON *member, const char *text)
{
    return strmap_hash(text) * (strmap_hash(member->string) | 1);
}

/* Finds the top-level fields, such as "B", in which results of one case and run differ. Only those
 * become params: any other may be a note that changes every night. */
static void compare_values(import_job *job, cJSON *result)
{
    /* `iters` or `ratio` often follows from the params, so it counts only where they agree. */
    static const column_role order[] = {ROLE_PARAM, ROLE_SETTING, ROLE_SAMPLES};
    uint64_t key = 0, of_role = 0;
    for (size_t i = 0; i < COUNT_OF(order); i++, key += of_role) {
        for (cJSON *member = result->child; member; member = member->next) {
            const int64_t note = note_of_member(job, member);
            if ((note & ROLE_BITS) != order[i])
                continue;
            key = key ? key : strmap_hash(fields_case_key(result, true).text);
            char *text = text_of(member);
            const bool is_measured =
                !(note & IS_KNOWN_PARAM) && number_has_many_digits(member->valuedouble);
            of_role += is_measured ? 0 : hash_of(member, text);
            const bool differs = !(note & DIFFERS) && import_varies(job, key, member->string, text,
                                                                    order[i] == ROLE_SAMPLES);
            *strmap_at(&job->notes, member->string) |= is_measured ? IS_MEASURED
                                                       : differs   ? DIFFERS
                                                                   : 0;
            free(text);
        }
    }
}

static uint64_t bit_of(int64_t note)
{
    const bool may_be_param = (note & (ROLE_BITS | IS_MEASURED)) == ROLE_PARAM;
    return may_be_param ? UINT64_C(1) << (note >> NUMBER_SHIFT) % 64 : 0;
}

/* Finds the fields, such as "causal", that only one of two otherwise equal results has, and sets
 * their bits in job->kept_values. A failure has other fields than a measurement in any case. */
static void compare_names(import_job *job, cJSON *result)
{
    if (!has_figure(result))
        return;
    uint64_t key = ~strmap_hash(fields_case_key(result, true).text), names = 0;
    for (cJSON *member = result->child; member; member = member->next) {
        const int64_t note = cJSON_IsNull(member) ? 0 : note_of_member(job, member);
        char *text = note & DIFFERS ? text_of(member) : NULL;
        key += hash_of(member, text);
        names |= text ? 0 : bit_of(note);
        free(text);
    }
    job->kept_values |= names ^ (uint64_t)disk_map_first(&job->surveyed, key, (int64_t)names);
}

/* Errors are left for the reading proper to report. */
static void survey(import_job *job, void (*compare)(import_job *job, cJSON *result))
{
    json_stream stream;
    json_stream_open(&stream, job->json);
    for (cJSON *value; !job->error.kind && (value = json_stream_next(&stream, &(kb_error){0}));) {
        const cJSON *items = page_items(value);
        for (cJSON *item = items ? items->child : value; item; item = items ? item->next : NULL) {
            if (may_have_loose_params(item))
                compare(job, item);
        }
        cJSON_Delete(value);
    }
    json_stream_close(&stream);
}

/* The file is surveyed at the first field that may be a param, since most files have none. */
static bool tells_results_apart(import_job *job, const cJSON *result, const cJSON *member,
                                column_role role)
{
    if (role != ROLE_PARAM && role != ROLE_SETTING && role != ROLE_SAMPLES)
        return false;
    if (job->json.at && may_have_loose_params(result)) {
        survey(job, compare_values);
        survey(job, compare_names);
        job->json.at = NULL;
    }
    const int64_t note = note_of_extra(job, member->string);
    return note & DIFFERS || job->kept_values & bit_of(note);
}

/* A verdict or a status in a field of the file's own. Of other text, only out of memory counts, and
 * a measurement was measured whatever a note says. */
static cell_outcome outcome_in(import_job *job, cJSON *member, column_role role, bool is_measured)
{
    if (role != ROLE_VERDICT && role != ROLE_STATUS) {
        const bool may_tell =
            table_same_name(member->string, "status") ||
            (!is_measured &&
             (role == ROLE_MESSAGE || words_match(member->string, "message median_ns value")));
        return may_tell && says_out_of_memory(member->valuestring) ? CELL_OUT_OF_MEMORY
                                                                   : CELL_OTHER;
    }
    char *text = text_of(member);
    const cell_outcome says = cell_outcome_under(member->string, role, text);
    if (!says && cJSON_IsString(member) && !table_is_missing(text))
        import_warn(job, "%.60s: \"%.60s\" is kept, but is no verdict such as true or false",
                    member->string, text);
    free(text);
    return says;
}

static void take_extras(import_job *job, cJSON *result)
{
    const bool is_measured = has_figure(result);
    cell_outcome worst = CELL_OTHER;
    char why[300] = "";
    for (cJSON *member = result->child, *next; member; member = next) {
        next = member->next;
        const column_role role = note_of_member(job, member) & ROLE_BITS;
        const cell_outcome says = outcome_in(job, member, role, is_measured);
        if (says > worst) {
            worst = says;
            text_copy(why, sizeof why, cJSON_IsString(member) ? member->valuestring : "");
        }
        if (!tells_results_apart(job, result, member, role) ||
            json_get(json_get(result, "params"), member->string))
            continue;
        import_warn(job, "\"%.60s\" is taken as a param, since results of one case differ in it",
                    member->string);
        if (cJSON_IsString(member))
            import_set_param(result, member->string, member->valuestring);
        else if (!cJSON_IsNull(member))
            json_set(json_object_at(result, "params"), member->string, json_copy(member));
        cJSON_Delete(cJSON_DetachItemViaPointer(result, member));
    }
    /* A result with no measurement may have its own status. */
    if (worst && !json_get(result, "reason") &&
        (is_measured || worst == CELL_OUT_OF_MEMORY || !json_get(result, "status")))
        import_set_outcome(result, worst, says_yes_or_no(why) ? NULL : why);
}

static void read_result(import_job *job, cJSON *result)
{
    if (job->emitted < RESULTS_TO_PROOFREAD)
        warn_of_misspellings(job, result);
    if (!json_get(result, "run_uuid"))
        take_extras(job, result);
    import_visit(job, result);
}

static void read_json(import_job *job, cJSON *value)
{
    const cJSON *items = page_items(value);
    if (!items)
        read_result(job, value);
    else if (json_get(value, "next") && !cJSON_IsNull(json_get(value, "next")))
        import_warn(job, "this is one page of a longer list");
    size_t index = 0;
    for (cJSON *item = items ? items->child : NULL; item && !job->error.kind;
         item = item->next, index++) {
        if (cJSON_IsObject(item))
            read_result(job, item);
        else
            import_fail(job, ERROR_INVALID, "a result must be an object");
        if (job->error.kind)
            error_prefix(&job->error, "items[%zu]", index);
    }
}

static bool is_header(const strv *row)
{
    bool has_foreign_figure = false;
    for (size_t i = 0; table_column(row, "operator") >= 0 && i < row->count; i++)
        has_foreign_figure |= is_foreign_figure(row->items[i]);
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

/* An unknown column is a param. Kept as a note, it could merge different cases. So is information
 * such as `version` that comes before the measurement, or that alone tells two rows apart. */
static void give_roles(table_reader *r)
{
    bool is_leading = false;
    for (column *c = r->at + r->count; c-- > r->at;) {
        c->field = field_named(c->title);
        c->is_given = strncasecmp(c->title, "params.", 7) == 0;
        c->role = c->field      ? ROLE_IGNORE
                  : c->is_given ? ROLE_PARAM
                                : note_of_extra(r->job, c->title) & ROLE_BITS;
        if (is_leading && !heading_names_figure(c->title) &&
            (c->role == ROLE_INFO || c->role == ROLE_SETTING || words_match(c->title, "*warmup*")))
            c->role = ROLE_PARAM;
        is_leading |= c->field && words_match(c->field->key, "median_ns value");
    }
    columns_take_sweeps(r, r->at + r->count);
}

static void read_extra(table_reader *r, const column *c, const char *cell, cJSON *result)
{
    /* `pass` may hold fwd and bwd, and a `max_err` with many digits was measured. */
    const bool is_outcome =
        c->role == ROLE_MESSAGE ||
        ((c->role == ROLE_VERDICT || c->role == ROLE_STATUS) &&
         (cell_outcome_under(c->title, c->role, cell) || table_is_missing(cell)));
    const int64_t by_name = c->is_given ? ROLE_PARAM : note_of_extra(r->job, c->title) & ROLE_BITS;
    if (is_outcome) {
        json_set_string(result, c->title, cell);
    } else if (c->role == ROLE_INFO || c->role == ROLE_SAMPLES ||
               (by_name == ROLE_INFO &&
                number_has_many_digits(table_number_or_nan(r->rows, cell)))) {
        import_warn(r->job, "the column \"%.60s\" is kept in extra_info", c->title);
        import_set_info(result, c->title, r->rows, cell);
    } else {
        if (!c->is_given)
            import_warn(r->job, "the column \"%.60s\" is taken as a param", c->title);
        import_set_cell_param(result, c->title + (c->is_given ? 7 : 0), r->rows, cell);
    }
}

static void read_cell(table_reader *r, const column *c, const char *cell, cJSON *result)
{
    const result_field *field = c->field;
    if (table_same_name(c->title, "accuracy.tolerance_used")) {
        json_set_number(json_object_at(result, "accuracy"), "tolerance_used",
                        table_number(r->rows, c->title, cell));
    } else if (!field) {
        read_extra(r, c, cell, result);
    } else if ((field->kind == FIELD_NUMBER || field->kind == FIELD_COUNT) &&
               !(isalpha((unsigned char)*cell) && says_out_of_memory(cell))) {
        json_set_number(result, field->key, table_number(r->rows, c->title, cell));
    } else if (field->kind != FIELD_OBJECT && field->kind != FIELD_LIST) {
        json_set_string(result, field->key, cell);
    } else {
        cJSON *parsed = json_parse(cell);
        if (!parsed)
            import_fail(r->job, ERROR_INVALID, "%s: must be JSON, got \"%.60s\"", c->title, cell);
        if (cJSON_IsObject(parsed))
            json_merge(parsed, json_get(result, field->key));
        json_set(result, field->key, parsed);
    }
}

static void read_row(table_reader *r)
{
    cJSON *result = cJSON_CreateObject();
    table_check_width(r->rows, 0);
    EACH_COLUMN (c, r) {
        if (*c->title && *c->cell)
            read_cell(r, c, unguarded(c->cell), result);
    }
    take_extras(r->job, result);
    import_visit(r->job, result);
    cJSON_Delete(result);
}

const import_format native_format = {
    .id = "native",
    .is_json = is_json,
    .read_json = read_json,
    .is_header = is_header,
    .give_roles = give_roles,
    .read_row = read_row,
    .is_native = true,
};
