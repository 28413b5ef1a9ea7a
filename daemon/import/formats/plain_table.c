/* Tables whose columns get their roles from columns.h: the CSV of Triton's perf_report, people's
 * own tables, JSON lists of flat records, and the layouts of Liger-Kernel and CUTLASS's profiler.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "import/columns.h"
#include "import/numbers.h"
#include "import/units.h"
#include "import/words.h"

enum { MAX_RECORD_VALUES = 800000 };

typedef struct {
    import_job *job;
    table *rows;
    column_roles roles;
    const table_row *row;
    char *operator_name; /* of rows that name none */
    char *filled_metric; /* the one metric that `unit` and `better` are used for */
} table_reader;

static const char *cell_of(const table_reader *r, column_role role)
{
    const char *cell = table_cell(r->row, r->roles.first[role]);
    return table_is_missing(cell) ? NULL : cell;
}

static bool merge_params(cJSON *input, const char *title, const char *cell, kb_error *err)
{
    cJSON *more = json_parse(*cell ? cell : "{}"), *params = json_get(input, "params");
    const bool ok = cJSON_IsObject(more) ||
                    error_set(err, ERROR_INVALID, "%.80s: must be a JSON object", title);
    for (const cJSON *param = ok ? more->child : NULL; param; param = param->next) {
        if (!cJSON_IsNull(param) && !json_get(params, param->string))
            json_set(params, param->string, json_copy(param));
    }
    cJSON_Delete(more);
    return ok;
}

/* Fills in what all the figures of a row share. */
static bool read_input(table_reader *r, cJSON *input, kb_error *err)
{
    if (!cell_of(r, ROLE_OPERATOR) && !r->operator_name)
        r->operator_name = import_operator_of_file(r->job);
    import_set_text(input, "operator",
                    cell_of(r, ROLE_OPERATOR) ? cell_of(r, ROLE_OPERATOR) : r->operator_name);
    /* A row that failed may leave its device empty. */
    if (r->roles.first[ROLE_DEVICE] >= 0)
        import_set_text(input, "device", r->roles.at[r->roles.first[ROLE_DEVICE]].only_text);
    import_set_text(input, "device", cell_of(r, ROLE_DEVICE));
    import_set_text(input, "commit", cell_of(r, ROLE_COMMIT));
    import_set_text(input, "time", cell_of(r, ROLE_TIME));
    for (int i = 0; i < r->roles.count; i++) {
        const table_column_use *c = &r->roles.at[i];
        const char *cell = table_cell(r->row, i);
        const double number = table_number_or_nan(r->rows, cell);
        if (c->role == ROLE_PARAM)
            import_set_cell_param(input, c->title, r->rows, cell);
        else if (c->role == ROLE_X_VALUE)
            import_set_cell_param(
                input, cell_of(r, ROLE_X_NAME) ? cell_of(r, ROLE_X_NAME) : c->title, r->rows, cell);
        else if (c->role == ROLE_PARAMS && !merge_params(input, c->title, cell, err))
            return false;
        else if (c->role == ROLE_SAMPLES && number >= 1 && number == floor(number))
            json_set_number(input, "samples", number);
        else if (c->role == ROLE_INFO || c->role == ROLE_MESSAGE)
            import_set_info(input, c->title, r->rows, cell);
    }
    return true;
}

static bool is_named_by(const heading *verdict, const heading *figure)
{
    const size_t length = strlen(verdict->subject);
    return length && text_starts_with(figure->subject, verdict->subject) &&
           strchr("_", figure->subject[length]);
}

/* `a_correct` judges only `a_ms` and `a_fwd_ms`. A verdict that names no figure judges them all. */
static bool judges(const table_reader *r, const heading *verdict, const heading *figure)
{
    bool names_any = false, names_exactly = false;
    for (const table_column_use *c = r->roles.at; c < r->roles.at + r->roles.count; c++) {
        names_any |= c->role == ROLE_VALUE && is_named_by(verdict, &c->says);
        names_exactly |= c->role == ROLE_VALUE && text_equal(c->says.subject, verdict->subject);
    }
    return !names_any || (names_exactly ? text_equal(verdict->subject, figure->subject)
                                        : is_named_by(verdict, figure));
}

/* What a cell says of the figure beside it. */
static cell_outcome outcome_in(const table_column_use *c, const char *cell, bool has_figure)
{
    const cell_outcome says = cell_outcome_under(c->title, c->role, cell);
    if (c->role == ROLE_VERDICT) /* with a figure, it was the check that was skipped */
        return has_figure && words_match(cell, "skip*") ? CELL_UNCHECKED : says;
    if (c->role == ROLE_STATUS)
        return says ? says : CELL_ERROR;
    if (says == CELL_OUT_OF_MEMORY && !has_figure)
        return says;
    return c->role == ROLE_MESSAGE && (!has_figure || cell_outcome_of(c->title) == CELL_ERROR)
               ? says
               : CELL_OTHER;
}

/* `worst` is what the figure's own cell says. */
static bool read_outcome(const table_reader *r, const heading *figure, cell_outcome worst,
                         const char *why, cJSON *result, kb_error *err)
{
    const bool has_figure = json_number(result, "value", 0) > 0;
    for (int i = 0; i < r->roles.count; i++) {
        const table_column_use *c = &r->roles.at[i];
        const char *cell = table_cell(r->row, i);
        const bool may_tell = c->role == ROLE_VERDICT || c->role == ROLE_STATUS ||
                              c->role == ROLE_MESSAGE || (c->role == ROLE_INFO && !has_figure);
        if (!may_tell || table_is_missing(cell) || !judges(r, &c->says, figure))
            continue;
        const cell_outcome says = outcome_in(c, cell, has_figure);
        if (!says && c->role == ROLE_VERDICT)
            return error_set(err, ERROR_INVALID,
                             "%.80s: \"%.80s\" is no verdict such as true or false; if the column "
                             "holds none, give `columns` with %.80s=ignore",
                             c->title, cell, c->title);
        if (says > worst) {
            worst = says;
            why = says_yes_or_no(cell) ? NULL : cell;
        }
    }
    const char *message = cell_of(r, ROLE_MESSAGE);
    if (message && !says_yes_or_no(message) && isnan(table_number_or_nan(r->rows, message))) {
        const cell_outcome named = cell_outcome_of(r->roles.at[r->roles.first[ROLE_MESSAGE]].title);
        if (worst < CELL_SKIPPED &&
            (!json_get(result, "value") || (named == CELL_ERROR && !cell_outcome_of(message))))
            worst = named ? named : CELL_ERROR;
        why = message;
    }
    if (worst < CELL_SKIPPED && !json_get(result, "value"))
        import_set_skipped(result, "unsupported", "its cell has no figure");
    else
        import_set_outcome(result, worst, why);
    return true;
}

/* A long table has one figure to a row, and names its metric or unit in other columns. Sets
 * `*is_figure` to false for a row that is left out. */
static bool name_metric(table_reader *r, const char *unit, cJSON *result, bool *is_figure,
                        kb_error *err)
{
    const char *metric = cell_of(r, ROLE_METRIC);
    heading named = heading_read(metric);
    unit = unit ? unit : named.unit;
    *is_figure = false;
    bool ok = true;
    if (named.role == ROLE_VERDICT && !unit &&
        cell_outcome_under(metric, ROLE_VERDICT, table_cell(r->row, r->roles.first[ROLE_VALUE])) ==
            CELL_WRONG)
        ok = error_set(err, ERROR_INVALID,
                       "the metric \"%.80s\" says that an answer is wrong; make it a column beside "
                       "the figures that it judges",
                       metric);
    else if (named.stat == STAT_SPREAD)
        import_warn(r->job, "left out: the metric \"%.80s\" is the spread of another", metric);
    /* Where other rows state their units, `unit` must not make a time out of this one. */
    else if (!unit && (r->roles.first[ROLE_UNIT] >= 0 || named.role == ROLE_VERDICT))
        import_warn(r->job, "left out: the metric \"%.80s\" has no unit", metric);
    else
        *is_figure = import_can_read(r->job, metric, unit);
    if (*is_figure && !unit_better(unit) && !r->filled_metric)
        r->filled_metric = text_dup(metric);
    if (*is_figure && !unit_better(unit) && !text_equal(r->filled_metric, metric))
        ok = error_set(err, ERROR_INVALID,
                       "`unit` and `better` serve one metric of their own kind, and \"%.80s\" is "
                       "another; add a column of units, or send each metric by itself",
                       metric);
    const bool is_time = unit_in_ns(unit ? unit : r->job->defaults->unit) > 0 && !*named.subject &&
                         !named.stat && heading_fits_unit(&named, "ms");
    import_set_figure(result, is_time ? NULL : metric, NAN, unit);
    heading_free(&named);
    return ok;
}

static void name_impl(const table_reader *r, const table_column_use *c, cJSON *result)
{

    const bool has_names =
        r->roles.first[ROLE_OPERATOR] >= 0 || cell_of(r, ROLE_METRIC) || table_has_records(r->rows);
    const bool has_impl = r->roles.first[ROLE_IMPL] >= 0;
    const char *subject = c->is_given && r->roles.figures == 1 ? "" : c->says.subject;
    if (has_impl && *subject)
        json_set_string(json_get(result, "params"), "measure", subject);
    import_set_text(result, "impl",
                    has_impl                                              ? cell_of(r, ROLE_IMPL)
                    : has_names && (!c->says.unit_in_parens || !*subject) ? subject
                                                                          : c->says.name);
}

static bool read_figure(table_reader *r, int column, const cJSON *input, kb_error *err)
{
    const table_column_use *c = &r->roles.at[column];
    const char *cell = table_cell(r->row, column), *unit = unit_after_number(cell);
    double value = table_number_before(r->rows, cell, unit);
    if (!unit)
        unit = c->says.unit ? c->says.unit : cell_of(r, ROLE_UNIT);
    const cell_outcome says = isnan(value) ? cell_outcome_of(cell) : CELL_OTHER;
    cJSON *result = json_copy(input);
    import_set_figure(result, NULL, value, unit);
    name_impl(r, c, result);
    bool is_figure = true;
    bool ok = !cell_of(r, ROLE_METRIC) || name_metric(r, unit, result, &is_figure, err);
    if (ok && is_figure && isnan(value) && says < CELL_SKIPPED && strcasecmp(cell, "inf") != 0)
        ok = table_number(r->rows, column, &value, err); /* refuses all but a gap */
    if (ok && is_figure && (ok = read_outcome(r, &c->says, says, says ? cell : NULL, result, err)))
        return import_emit(r->job, result, err);
    cJSON_Delete(result);
    return ok;
}

static bool read_table(import_job *job, table *rows, kb_error *err)
{
    table_reader r = {.job = job, .rows = rows};
    bool ok = columns_assign(job, rows, job->format->layout, &r.roles, err);
    while (ok && (r.row = table_next(rows))) {
        cJSON *input = import_result(NULL, NULL);
        ok = table_check_width(rows, table_has_records(rows) ? 0 : 2, err) &&
             read_input(&r, input, err);
        for (int i = 0; ok && i < r.roles.count; i++)
            ok = r.roles.at[i].role != ROLE_VALUE || read_figure(&r, i, input, err);
        cJSON_Delete(input);
    }
    columns_free(&r.roles);
    free(r.operator_name);
    free(r.filled_metric);
    return ok;
}

/* An impl may be called 64 or 0.5, but not 12.345678. */
static bool is_figure(const char *cell)
{
    const char *point = strchr(cell, '.');
    return point && strlen(point) > 4 && !isnan(number_parse(cell, MARK_POINT));
}

static bool is_header(const table_row *row)
{
    const size_t width = table_width(row);
    for (size_t i = 1; i < width; i++) {
        if (!*row->cells[i] || is_figure(row->cells[i]))
            return false;
    }
    return width >= 2 && isnan(number_parse(row->cells[0], MARK_POINT)) &&
           !strchr("{[\"", *row->cells[0] ? *row->cells[0] : ' ');
}

const import_format triton_perf_report_format = {.id = "triton-perf-report",
                                                 .is_header = is_header,
                                                 .read_table = read_table,
                                                 .takes_columns = true,
                                                 .has_no_marks = true};

static bool is_liger(const table_row *row)
{
    return table_column(row, "kernel_provider") >= 0 && table_column(row, "y_value_50") >= 0;
}

const import_format liger_format = {
    .id = "liger",
    .is_header = is_liger,
    .read_table = read_table,
    .takes_columns = true,
    .layout = "kernel_name=operator,kernel_provider=impl,kernel_operation_mode=param,"
              "metric_name=metric,metric_unit=unit,x_name=x_name,x_value=x_value,x_label=info,"
              "y_value_50=value,y_value_20=info,y_value_80=info,extra_benchmark_config_str=params,"
              "gpu_name=device,timestamp=time,liger_version=info"};

static bool is_cutlass(const table_row *row)
{
    return table_column(row, "OperationKind") >= 0 && table_column(row, "Disposition") >= 0;
}

/* The rates follow from Runtime, so series of their own would only repeat its alerts. */
const import_format cutlass_format = {
    .id = "cutlass",
    .is_header = is_cutlass,
    .read_table = read_table,
    .takes_columns = true,
    .layout = "Problem=ignore,Provider=param,OperationKind=operator,Operation=impl,"
              "Disposition=verdict,Status=status,Runtime=value:ms,Bytes=info,Flops=info,"
              "Flops/Byte=info,GB/s=info,GFLOPs=info"};

/* {"stats": {"ms": 1}} gives the column stats.ms. Params keep their own names. */
static void flatten(cJSON *flat, const cJSON *object, const char *prefix)
{
    for (const cJSON *member = object->child; member; member = member->next) {
        char *name = text_format("%s%s%s", prefix, *prefix ? "." : "", member->string);
        if (cJSON_IsObject(member))
            flatten(flat, member,
                    words_match(name, "params config args shape stats metrics") ? "" : name);
        else if (!json_get(flat, name) || cJSON_Compare(member, json_get(flat, name), true))
            json_set(flat, name, json_copy(member));
        else /* `name` beside config.name */
        {
            char *full = text_format("%s.%s", object->string ? object->string : "record", name);
            json_set(flat, full, json_copy(member));
            free(full);
        }
        free(name);
    }
}

static bool is_record(const cJSON *value)
{
    cJSON *flat = cJSON_CreateObject();
    if (cJSON_IsObject(value))
        flatten(flat, value, "");
    const cJSON *member = flat->child;
    while (member &&
           (cJSON_IsArray(member) ||
            !(heading_names_figure(member->string) || says_out_of_memory(member->valuestring) ||
              words_match(member->string, "+time +latency value"))))
        member = member->next;
    const bool found = member != NULL;
    cJSON_Delete(flat);
    return found;
}

/* The records of {"machine": {...}, "results": [...]}. With `columns`, any objects are records. */
static cJSON *list_in(const cJSON *value, bool takes_any)
{
    cJSON *list = value->child;
    while (list && !(cJSON_IsArray(list) &&
                     (takes_any ? cJSON_IsObject(list->child) : is_record(list->child))))
        list = list->next;
    return list;
}

static bool has_records(const cJSON *first)
{
    return list_in(first, false) || is_record(first);
}

static bool keep_record(import_job *job, const cJSON *record, const cJSON *shared, kb_error *err)
{
    if (!cJSON_IsObject(record))
        return error_set(err, ERROR_INVALID, "a record must be an object");
    cJSON *flat = json_append(job->kept, shared ? json_copy(shared) : cJSON_CreateObject());
    cJSON *own = cJSON_CreateObject();
    flatten(own, record, "");
    json_merge(flat, own);
    cJSON_Delete(own);
    return (job->kept_values += (size_t)cJSON_GetArraySize(flat) + 1) <= MAX_RECORD_VALUES ||
           error_set(err, ERROR_TOO_LARGE, "records may have up to %d values; split the file",
                     MAX_RECORD_VALUES);
}

static bool read_records(import_job *job, cJSON *value, kb_error *err)
{
    cJSON *list = list_in(value, false);
    if (!list && job->defaults->columns && !is_record(value))
        list = list_in(value, true);
    if (!list)
        return keep_record(job, value, NULL, err);
    cJSON *around = cJSON_CreateObject(), *shared = cJSON_CreateObject();
    cJSON *given = columns_parse(job->defaults->columns ? job->defaults->columns : "", err);
    text_buffer unread = {0};
    flatten(around, value, "");
    for (const cJSON *member = around->child; member; member = member->next) {
        const char *dot = strrchr(member->string, '.');
        const char *name = dot && !json_get(given, member->string) ? dot + 1 : member->string;
        heading says = heading_read(name);
        if (json_get(given, name) ||
            (!dot && (says.role == ROLE_PARAM || words_match(name, "op operator kernel"))) ||
            (cJSON_IsString(member) &&
             (says.role == ROLE_DEVICE || says.role == ROLE_TIME || says.role == ROLE_UNIT)))
            json_set(shared, name, json_copy(member));
        else if (!text_equal(member->string, list->string))
            text_appendf(&unread, ", \"%.60s\"", member->string);
        heading_free(&says);
    }
    if (unread.data)
        import_warn(job, "left out, since they are outside the records: %s", unread.data + 2);
    bool ok = true;
    for (const cJSON *record = list->child; ok && record; record = record->next)
        ok = keep_record(job, record, shared, err);
    free(unread.data);
    cJSON_Delete(given);
    cJSON_Delete(around);
    cJSON_Delete(shared);
    return ok;
}

static bool finish_records(import_job *job, kb_error *err)
{
    table *rows = table_of_records(job->kept);
    const bool ok = read_table(job, rows, err) ||
                    (table_line(rows) && error_prefix(err, "record %zu", table_line(rows)));
    table_free(rows);
    return ok;
}

const import_format records_format = {.id = "records",
                                      .is_json = has_records,
                                      .read_json = read_records,
                                      .finish = finish_records,
                                      .takes_columns = true};
