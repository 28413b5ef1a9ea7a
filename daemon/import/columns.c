#include "import/columns.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* The wide layout of Nsight Compute has a few thousand columns. */
enum { MAX_PLAIN_COLUMNS = 500, MAX_COLUMNS = 20000 };

/* A heading may have commas, so an entry ends at the first comma after its "=". */
static cJSON *split_entries(const char *text)
{
    cJSON *roles = cJSON_CreateObject();
    for (const char *equals; (equals = strchr(text += strspn(text, ", "), '='));) {
        char *title = text_format("%.*s", (int)(equals - text), text);
        text = equals + 1 + strspn(equals + 1, " ");
        json_set_format(roles, title, "%.*s", (int)strcspn(text, ","), text);
        text += strcspn(text, ",");
        free(title);
    }
    if (*text)
        json_set(roles, text, NULL);
    return roles;
}

cJSON *columns_parse(const import_defaults *given, kb_error *err)
{
    const char *text = given->columns ? given->columns : "";
    cJSON *roles = *text == '{' ? json_parse(text) : split_entries(text);
    char *params = text_dup(given->params), *rest = params;
    for (const char *name; roles && (name = strsep(&rest, ","));) {
        if (*name && !json_get(roles, name))
            json_set_string(roles, name, "param");
    }
    free(params);
    const cJSON *entry = roles ? roles->child : NULL;
    while (cJSON_IsString(entry) && column_role_check(entry->valuestring, err))
        entry = entry->next;
    if (roles && !entry)
        return roles;
    if (!cJSON_IsString(entry))
        error_set(err, ERROR_INVALID, "give each heading a role, as in gpu=device,t=value:ms");
    error_prefix(err, "columns: %.80s", entry ? entry->string : text);
    cJSON_Delete(roles);
    return NULL;
}

column *columns_first(const table_reader *r, column_role role)
{
    EACH_COLUMN (c, r) {
        if (c->role == role)
            return c;
    }
    return NULL;
}

static void give_role(table_reader *r, column *c, const char *role)
{
    c->role = column_role_parse(role);
    c->is_given = true;
    const char *unit = strchr(role, ':');
    if (unit && !c->says.unit)
        c->says.unit = text_dup(unit + 1);
    else if (unit && !text_equal(unit + 1, c->says.unit))
        import_warn(r->job, "\"%.80s\" is in %.40s, as the file says", c->title, c->says.unit);
}

static void take_from_uploader(table_reader *r, const cJSON *entry)
{
    column *found = NULL;
    EACH_COLUMN (c, r) {
        if (text_equal(c->title, entry->string) ||
            (!found && table_same_name(c->title, entry->string)))
            found = c;
    }
    if (found)
        give_role(r, found, entry->valuestring);
    else
        import_fail(r->job, ERROR_INVALID, "there is no column \"%.80s\" to give the role %.40s",
                    entry->string, entry->valuestring);
}

void columns_take_given(table_reader *r)
{
    const import_format *format = r->job->format;
    cJSON *layout = split_entries(format->layout ? format->layout : "");
    for (const cJSON *entry = layout->child; entry; entry = entry->next) {
        /* A layout has one value column and one operator column. It lists the possible headings,
         * best first. */
        const column_role role = column_role_parse(entry->valuestring);
        EACH_COLUMN (c, r) {
            if (table_same_name(c->says.name, entry->string) &&
                !((role == ROLE_VALUE || role == ROLE_OPERATOR) && columns_first(r, role)))
                give_role(r, c, entry->valuestring);
        }
    }
    cJSON_Delete(layout);
    if (!format->takes_columns)
        return;
    import_use_option(r->job, "params");
    import_use_option(r->job, "columns");
    for (const cJSON *entry = r->job->columns->child; entry; entry = entry->next)
        take_from_uploader(r, entry);
}

bool columns_next_row(table_reader *r)
{
    const bool found = table_next(r->rows);
    EACH_COLUMN (c, r)
        c->cell = table_cell(&r->rows->row, (int)(c - r->at));
    return found;
}

static bool names_case(const column *c)
{
    if (c->field)
        return field_names_case(c->field);
    return (c->role && c->role < ROLE_VALUE) || c->role == ROLE_TIME || c->role == ROLE_PARAM ||
           c->role == ROLE_COMMIT || c->role >= ROLE_PARAMS;
}

/* A column counts only among rows that agree in the columns of the roles before its own. */
static void compare_row(table_reader *r, const column *end)
{
    static const column_role order[] = {ROLE_SETTING, ROLE_UNKNOWN, ROLE_SAMPLES};
    uint64_t hash = 0;
    EACH_COLUMN (c, r)
        hash = hash * 31 + (names_case(c) ? strmap_hash(c->cell) : 0);
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        const uint64_t key = hash;
        EACH_COLUMN (c, r) {
            if (c->role != order[i] || (c->role == ROLE_SAMPLES && c >= end))
                continue;
            c->varies = c->varies || import_varies(r->job, key + (uint64_t)(c - r->at), c->title,
                                                   c->cell, c->role == ROLE_SAMPLES);
            hash = hash * 31 + (c->role == ROLE_SAMPLES ? 0 : strmap_hash(c->cell));
        }
    }
}

void columns_take_sweeps(table_reader *r, const column *end)
{
    const bool may_vary = columns_first(r, ROLE_SETTING) || columns_first(r, ROLE_UNKNOWN) ||
                          columns_first(r, ROLE_SAMPLES);
    while (may_vary && columns_next_row(r))
        compare_row(r, end);
    table_rewind(r->rows);
    EACH_COLUMN (c, r)
        c->role = c->role && c->varies ? ROLE_PARAM : c->role == ROLE_SETTING ? ROLE_INFO : c->role;
}

void columns_read(import_job *job, table *rows, const char *place)
{
    const import_format *format = job->format;
    const size_t width = table_width(&rows->header),
                 most = format->takes_columns ? MAX_PLAIN_COLUMNS : MAX_COLUMNS;
    if (width > most)
        import_fail(job, ERROR_TOO_LARGE, "a table may have up to %zu columns", most);
    table_reader r = {job, rows, .count = width > most ? 0 : (int)width};
    r.at = alloc_zeroed((size_t)r.count + 1, sizeof *r.at);
    EACH_COLUMN (c, &r) {
        c->title = rows->header.items[c - r.at];
        if (format->layout || format->takes_columns)
            c->says = heading_read(c->title);
    }
    if (!job->error.kind)
        (format->takes_columns ? guess_roles : columns_take_given)(&r);
    if (!job->error.kind && format->give_roles)
        format->give_roles(&r);
    if ((format->takes_columns || (format->layout && strstr(format->layout, "=value"))) &&
        !columns_first(&r, ROLE_VALUE))
        import_fail(
            job, ERROR_INVALID,
            "no column is known to hold measurements; give `columns` with HEADING=value:UNIT");
    while (columns_next_row(&r))
        format->read_row(&r);
    if (job->error.kind && place && rows->line)
        error_prefix(&job->error, "%s %zu", place, rows->line);
    if (rows->remarks)
        import_warn(job, "comments or totals were left out: %zu, from line %zu", rows->remarks,
                    rows->first_remark);
    EACH_COLUMN (c, &r) {
        heading_free(&c->says);
        free(c->only_text);
    }
    free(r.at);
    table_free(rows);
}

const char *columns_cell(const table_reader *r, column_role role)
{
    const column *c = columns_first(r, role);
    /* In a tool's own table, a name such as "none" is a real kernel name and not a missing
     * value. */
    return !c || (r->job->format->takes_columns ? table_is_missing(c->cell) : !*c->cell) ? NULL
                                                                                         : c->cell;
}

static void merge_params(import_job *job, cJSON *params, const column *c)
{
    cJSON *more = json_parse(*c->cell ? c->cell : "{}");
    if (!cJSON_IsObject(more))
        import_fail(job, ERROR_INVALID, "%.80s: must be a JSON object", c->title);
    for (const cJSON *param = job->error.kind ? NULL : more->child; param; param = param->next) {
        if (!cJSON_IsNull(param) && !json_get(params, param->string))
            json_set(params, param->string, json_copy(param));
    }
    cJSON_Delete(more);
}

cJSON *columns_result(table_reader *r)
{
    cJSON *result = import_result(columns_cell(r, ROLE_OPERATOR), columns_cell(r, ROLE_IMPL));
    /* A row that failed may leave its device empty. */
    if (columns_first(r, ROLE_DEVICE))
        import_set_text(result, "device", columns_first(r, ROLE_DEVICE)->only_text);
    import_set_text(result, "device", columns_cell(r, ROLE_DEVICE));
    import_set_text(result, "commit", columns_cell(r, ROLE_COMMIT));
    import_set_text(result, "time", columns_cell(r, ROLE_TIME));
    EACH_COLUMN (c, r) {
        const char *x_name = c->role == ROLE_X_VALUE ? columns_cell(r, ROLE_X_NAME) : NULL;
        const double samples = c->role == ROLE_SAMPLES ? table_number_or_nan(r->rows, c->cell) : 0;
        if (c->role == ROLE_PARAM || c->role == ROLE_X_VALUE)
            import_set_cell_param(result, x_name ? x_name : c->title, r->rows, c->cell);
        else if (c->role == ROLE_PARAMS)
            merge_params(r->job, json_get(result, "params"), c);
        else if (samples >= 1 && samples == floor(samples))
            json_set_number(result, "samples", samples);
        else if (c->role == ROLE_INFO || c->role == ROLE_MESSAGE)
            import_set_info(result, c->title, r->rows, c->cell);
    }
    return result;
}

void columns_set_time(const table_reader *r, cJSON *result)
{
    const column *c = columns_first(r, ROLE_VALUE);
    const double time = table_number(r->rows, c->title, c->cell);
    import_set_figure(result, "time", time,
                      c->says.unit ? c->says.unit : columns_cell(r, ROLE_UNIT));
    if (isnan(time))
        import_set_no_figure(result, c->cell);
}
