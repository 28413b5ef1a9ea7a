/* Tables whose columns get their roles from columns.h: the CSV of Triton's perf_report, people's
 * own tables, JSON lists of flat records, and the layouts of Liger-Kernel and CUTLASS's profiler.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "import/columns.h"
#include "import/units.h"
#include "import/words.h"

enum { MAX_RECORD_VALUES = 800000 };

static bool is_named_by(const heading *verdict, const heading *figure)
{
    const size_t length = strlen(verdict->subject);
    return length && text_starts_with(figure->subject, verdict->subject) &&
           strchr("_", figure->subject[length]);
}

/* `a_correct` judges only `a_ms` and `a_fwd_ms`. A verdict that names no measurement judges them
 * all. */
static bool judges(const table_reader *r, const heading *verdict, const heading *figure)
{
    bool names_any = false, names_exactly = false;
    EACH_COLUMN (c, r) {
        names_any |= c->role == ROLE_VALUE && is_named_by(verdict, &c->says);
        names_exactly |= c->role == ROLE_VALUE && text_equal(c->says.subject, verdict->subject);
    }
    return !names_any || (names_exactly ? text_equal(verdict->subject, figure->subject)
                                        : is_named_by(verdict, figure));
}

/* What a cell says of the measurement beside it. */
static cell_outcome outcome_in(const column *c, bool has_figure)
{
    const cell_outcome says = cell_outcome_under(c->title, c->role, c->cell);
    if (c->role == ROLE_VERDICT) /* with a measurement, it was the check that was skipped */
        return has_figure && words_match(c->cell, "skip*") ? CELL_UNCHECKED : says;
    if (c->role == ROLE_STATUS)
        return says ? says : CELL_ERROR;
    if ((says == CELL_OUT_OF_MEMORY || says == CELL_ERROR) && !has_figure &&
        !says_yes_or_no(c->cell))
        return says;
    return c->role == ROLE_MESSAGE && (!has_figure || cell_outcome_of(c->title) == CELL_ERROR)
               ? says
               : CELL_OTHER;
}

static void read_outcome(const table_reader *r, const column *figure, cJSON *result)
{
    const bool has_value = json_get(result, "value"),
               has_figure = json_number(result, "value", 0) > 0;
    cell_outcome worst = has_value ? CELL_OTHER : cell_outcome_of(figure->cell);
    const char *why = worst ? figure->cell : NULL;
    if (!has_value && worst < CELL_SKIPPED && strcasecmp(figure->cell, "inf") != 0)
        table_number(r->rows, figure->title, figure->cell); /* refuses all but a gap */
    EACH_COLUMN (c, r) {
        const bool may_tell = c->role == ROLE_VERDICT || c->role == ROLE_STATUS ||
                              c->role == ROLE_MESSAGE ||
                              ((c->role == ROLE_INFO || c->role == ROLE_VALUE) && !has_figure);
        if (!may_tell || table_is_missing(c->cell) || !judges(r, &c->says, &figure->says))
            continue;
        const cell_outcome says = outcome_in(c, has_figure);
        if (!says && c->role == ROLE_VERDICT)
            import_fail(r->job, ERROR_INVALID,
                        "%.80s: \"%.80s\" is no verdict such as true or false; if the column "
                        "holds none, give `columns` with %.80s=ignore",
                        c->title, c->cell, c->title);
        if (says > worst) {
            worst = says;
            why = says_yes_or_no(c->cell) ? NULL : c->cell;
        }
    }
    const char *message = columns_cell(r, ROLE_MESSAGE);
    if (message && !says_yes_or_no(message) && isnan(table_number_or_nan(r->rows, message))) {
        const cell_outcome named = cell_outcome_of(columns_first(r, ROLE_MESSAGE)->title);
        if (worst < CELL_SKIPPED &&
            (!has_value || (named == CELL_ERROR && !cell_outcome_of(message))))
            worst = named ? named : CELL_ERROR;
        why = message;
    }
    if (worst < CELL_SKIPPED && !has_value)
        import_set_outcome(result, CELL_SKIPPED, "its cell has no measurement");
    else
        import_set_outcome(result, worst, why);
}

/* A long table has one measurement to a row, and names its metric or unit in other columns. False
 * for a row that is left out. */
static bool name_metric(table_reader *r, const char *metric, const char *unit, cJSON *result)
{
    heading named = heading_read(metric);
    unit = unit ? unit : named.unit;
    bool is_figure = false;
    if (named.role == ROLE_VERDICT && !unit &&
        cell_outcome_under(metric, ROLE_VERDICT, columns_first(r, ROLE_VALUE)->cell) == CELL_WRONG)
        import_fail(r->job, ERROR_INVALID,
                    "the metric \"%.80s\" says that an answer is wrong; make it a column beside "
                    "the measurements that it judges",
                    metric);
    else if (named.stat == STAT_SPREAD)
        import_warn(r->job, "left out: the metric \"%.80s\" is the spread of another", metric);
    /* Where other rows state their units, `unit` must not make a time out of this one. */
    else if (!unit && (columns_first(r, ROLE_UNIT) || named.role == ROLE_VERDICT))
        import_warn(r->job, "left out: the metric \"%.80s\" has no unit", metric);
    else
        is_figure = import_can_read(r->job, metric, unit);
    if (is_figure && !unit_better(unit) && import_varies(r->job, 0, "", metric, false))
        import_fail(r->job, ERROR_INVALID,
                    "`unit` and `better` serve one metric of their own kind, and \"%.80s\" is "
                    "another; add a column of units, or send each metric by itself",
                    metric);
    const bool is_time = unit_in_ns(unit ? unit : r->job->unit) > 0 && !*named.subject &&
                         !named.stat && heading_fits_unit(&named, "ms");
    import_set_figure(result, is_time ? NULL : metric, NAN, unit);
    heading_free(&named);
    return is_figure;
}

/* A measurement's heading names its impl, unless a column does. */
static void name_impl(const table_reader *r, const column *c, cJSON *result)
{
    bool is_only_figure = c->is_given;
    EACH_COLUMN (other, r)
        is_only_figure &= other == c || other->role != ROLE_VALUE;
    const char *subject = is_only_figure ? "" : c->says.subject;
    const bool has_names =
        columns_first(r, ROLE_OPERATOR) || columns_cell(r, ROLE_METRIC) || r->rows->records;
    if (columns_first(r, ROLE_IMPL))
        import_set_text(json_get(result, "params"), "measure", subject);
    else
        import_set_text(result, "impl",
                        has_names && (!c->says.unit_in_parens || !*subject) ? subject
                                                                            : c->says.name);
}

static void read_figure(table_reader *r, const column *c, cJSON *result)
{
    const char *unit = unit_after_number(c->cell), *metric = columns_cell(r, ROLE_METRIC);
    const double value = table_number_before(r->rows, c->cell, unit);
    if (!unit)
        unit = c->says.unit ? c->says.unit : columns_cell(r, ROLE_UNIT);
    if (unit && unit == columns_cell(r, ROLE_UNIT) && !heading_fits_unit(&c->says, unit))
        import_fail(r->job, ERROR_INVALID,
                    "%.80s: is not measured in %.40s; give `columns` with %.80s=value:UNIT",
                    c->title, unit, c->title);
    import_set_figure(result, NULL, value, unit);
    name_impl(r, c, result);
    if (metric && !name_metric(r, metric, unit, result)) {
        cJSON_Delete(result);
        return;
    }
    read_outcome(r, c, result);
    import_emit(r->job, result);
}

static void read_row(table_reader *r)
{
    table_check_width(r->rows, r->rows->records ? 0 : 2);
    cJSON *input = columns_result(r);
    if (!columns_cell(r, ROLE_OPERATOR))
        import_set_text(input, "operator", import_operator_of_file(r->job));
    EACH_COLUMN (c, r) {
        if (c->role == ROLE_VALUE)
            read_figure(r, c, json_copy(input));
    }
    cJSON_Delete(input);
}

const import_format triton_perf_report_format = {
    .id = "triton-perf-report", .read_row = read_row, .takes_columns = true};

const import_format liger_format = {
    .id = "liger",
    .marks = STRV("kernel_provider", "y_value_50"),
    .read_row = read_row,
    .takes_columns = true,
    .layout = "kernel_name=operator,kernel_provider=impl,kernel_operation_mode=param,"
              "metric_name=metric,metric_unit=unit,x_name=x_name,x_value=x_value,x_label=info,"
              "y_value_50=value,y_value_20=info,y_value_80=info,extra_benchmark_config_str=params,"
              "gpu_name=device,timestamp=time,liger_version=info"};

/* The rates follow from Runtime, so series of their own would only repeat its alerts. */
const import_format cutlass_format = {
    .id = "cutlass",
    .marks = STRV("OperationKind", "Disposition"),
    .read_row = read_row,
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
    bool found = false;
    for (const cJSON *member = flat->child; member && !found; member = member->next)
        found = !cJSON_IsArray(member) &&
                (heading_names_figure(member->string) || says_out_of_memory(member->valuestring) ||
                 words_match(member->string, "+time +latency value"));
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

static void keep_record(import_job *job, const cJSON *record, const cJSON *shared)
{
    cJSON *flat = json_append(job->kept, cJSON_CreateObject()), *own = cJSON_CreateObject();
    if (cJSON_IsObject(record))
        flatten(own, record, "");
    else
        import_fail(job, ERROR_INVALID, "a record must be an object");
    json_merge(flat, shared);
    json_merge(flat, own);
    cJSON_Delete(own);
    if ((job->kept_values += (size_t)cJSON_GetArraySize(flat) + 1) > MAX_RECORD_VALUES)
        import_fail(job, ERROR_TOO_LARGE, "records may have up to %d values; split the file",
                    MAX_RECORD_VALUES);
}

static void read_records(import_job *job, cJSON *value)
{
    cJSON *list = list_in(value, false);
    if (!list && job->defaults->columns && !is_record(value))
        list = list_in(value, true);
    if (!list) {
        keep_record(job, value, NULL);
        return;
    }
    cJSON *around = cJSON_CreateObject(), *shared = cJSON_CreateObject();
    text_buffer unread = {0};
    flatten(around, value, "");
    for (const cJSON *member = around->child; member; member = member->next) {
        const char *dot = strrchr(member->string, '.');
        const bool is_whole =
            !dot || json_get(job->columns, member->string) || text_equal(dot, ".name");
        const char *name = is_whole ? member->string : dot + 1;
        heading says = heading_read(name);
        /* If the records have their own verdicts, that of the object around them is only a
         * summary. */
        if (json_get(job->columns, name) ||
            (!dot && (says.role == ROLE_PARAM || says.role == ROLE_IMPL ||
                      words_match(name, "op operator kernel"))) ||
            (!dot && says.role == ROLE_VERDICT && cJSON_IsBool(member) &&
             !heading_among_members(list->child, ROLE_VERDICT)) ||
            (cJSON_IsString(member) &&
             (says.role == ROLE_DEVICE || says.role == ROLE_TIME || says.role == ROLE_UNIT)))
            json_set(shared, name, json_copy(member));
        else if (!text_equal(member->string, list->string))
            text_appendf(&unread, ", \"%.60s\"", member->string);
        heading_free(&says);
    }
    if (unread.data)
        import_warn(job, "left out, since they are outside the records: %s", unread.data + 2);
    for (const cJSON *record = list->child; record && !job->error.kind; record = record->next)
        keep_record(job, record, shared);
    free(unread.data);
    cJSON_Delete(around);
    cJSON_Delete(shared);
}

static void finish_records(import_job *job)
{
    columns_read(job, table_of_records(job->kept, &job->error), "record");
}

const import_format records_format = {.id = "records",
                                      .is_json = has_records,
                                      .read_json = read_records,
                                      .read_row = read_row,
                                      .finish = finish_records,
                                      .takes_columns = true};
