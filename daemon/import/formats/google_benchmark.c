/* Google Benchmark's JSON and CSV. Rows of either are kept in the JSON's shape until the end, since
 * only the whole file tells which of them are aggregates and which to prefer. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "import/dates.h"
#include "import/reader.h"
#include "util/strv.h"

enum { MAX_ROWS = 50000, HAS_SAMPLES = 1, HAS_MEDIAN = 2, HAS_STDDEV = 4, SHARES_ITS_CASE = -1 };

static bool keep(import_job *job, cJSON *row, kb_error *err)
{
    json_append(job->kept, row);
    if (++*strmap_at(&job->names, "") > MAX_ROWS)
        return error_set(err, ERROR_TOO_LARGE, "the file may have up to %d rows", MAX_ROWS);
    return json_string(row, "name") || error_set(err, ERROR_INVALID, "a benchmark has no name");
}

static bool is_json(const cJSON *first)
{
    const cJSON *benchmarks = json_get(first, "benchmarks");
    return cJSON_IsArray(benchmarks) &&
           (json_get(first, "context") || json_get(benchmarks->child, "real_time"));
}

static bool read_json(import_job *job, cJSON *root, kb_error *err)
{
    cJSON *benchmarks = json_get(root, "benchmarks");
    const char *date = json_string(json_get(root, "context"), "date");
    if (!cJSON_IsArray(benchmarks))
        return error_set(err, ERROR_INVALID, "benchmarks: must be a list");
    kb_error cause;
    if (date && !date_parse(date, &(int64_t){0}, &cause)) {
        import_warn(job, "the date was left out: %s", cause.message);
        date = NULL;
    }
    while (benchmarks->child) {
        cJSON *row = cJSON_DetachItemViaPointer(benchmarks, benchmarks->child);
        if (!keep(job, row, err))
            return false;
        import_set_text(row, "context.date", date);
    }
    return true;
}

static bool is_header(const table_row *row)
{
    return table_column(row, "name") >= 0 && table_column(row, "real_time") >= 0 &&
           table_column(row, "cpu_time") >= 0;
}

static const char *own_field(const char *name)
{
    return table_name_among(name,
                            STRV("name", "iterations", "real_time", "cpu_time", "time_unit",
                                 "label", "error_occurred", "error_message", "family_index",
                                 "per_family_instance_index", "repetitions", "repetition_index",
                                 "threads", "bytes_per_second", "items_per_second"));
}

static cJSON *row_as_json(const table *rows, const table_row *row)
{
    cJSON *object = cJSON_CreateObject();
    for (size_t i = 0; i < row->count; i++) {
        const char *name = table_cell(table_header(rows), (int)i), *cell = row->cells[i];
        const char *key = own_field(name) ? own_field(name) : name;
        const double number = table_number_or_nan(rows, cell);
        if (*cell && text_equal(key, "error_occurred"))
            json_set_bool(object, strcasecmp(cell, "true") == 0 ? key : "skipped", true);
        else if (!isnan(number) && !text_equal(key, "name"))
            json_set_number(object, key, number);
        else
            import_set_text(object, key, cell);
    }
    if (json_number(object, "real_time", 0) > 0)
        cJSON_DeleteItemFromObjectCaseSensitive(object, "skipped");
    return object;
}

static bool read_row(import_job *job, const table *rows, const table_row *row, kb_error *err)
{
    if (row->count == 1) {
        import_warn(job, "line %zu is no row of the table and was left out", table_line(rows));
        return true;
    }
    const int time = table_column(table_header(rows), "real_time");
    return table_check_width(rows, (size_t)time + 2, err) &&
           table_number(rows, time, &(double){0}, err) && keep(job, row_as_json(rows, row), err);
}

static int64_t *note_on(import_job *job, const char *kind, const char *name, size_t length)
{
    char *key = text_format("%s %.*s", kind, (int)length, name);
    int64_t *note = strmap_at(&job->names, key);
    free(key);
    return note;
}

/* Where no run_type tells, a suffix marks an aggregate only beside a "_stddev" of the same name, so
 * that a benchmark called reduce_mean stays one. */
static void label_row(import_job *job, cJSON *row)
{
    const char *name = json_string(row, "name"), *suffix = strrchr(name, '_');
    const size_t stem = suffix ? (size_t)(suffix - name) : 0;
    const bool is_fit = (text_equal(suffix, "_BigO") || text_equal(suffix, "_RMS")) &&
                        !json_number(row, "iterations", 0);
    if (suffix && !json_string(row, "aggregate_name") &&
        !text_equal(json_string(row, "run_type"), "iteration") &&
        (is_fit || (*note_on(job, "run", name, stem) & HAS_STDDEV))) {
        json_set_string(row, "aggregate_name", suffix + 1);
        json_set_format(row, "run_name", "%.*s", (int)stem, name);
    }
    if (!json_string(row, "run_name"))
        json_set_string(row, "run_name", name);
}

static bool is_run_option(const char *part)
{
    return text_equal(part, "manual_time") || text_equal(part, "real_time") ||
           text_equal(part, "process_time") || text_starts_with(part, "iterations:") ||
           text_starts_with(part, "repeats:") || text_starts_with(part, "min_time:") ||
           text_starts_with(part, "min_warmup_time:");
}

static bool is_whole(const char *text)
{
    text += *text == '-';
    return *text && !text[strspn(text, "0123456789")];
}

/* "Fixture/Case<float>/8/n:16/real_time" is the operator Fixture/Case<float> with two params. */
static cJSON *case_of(const char *name, text_buffer *options)
{
    cJSON *result = import_result(NULL, NULL);
    text_buffer operator_name = {0};
    char *parts = text_dup(name), *rest = parts;
    int unnamed = 0;
    for (char *part; (part = strsep(&rest, "/"));) {
        char *colon = strrchr(part, ':'), key[32];
        if (part != parts && is_run_option(part)) {
            text_appendf(options, "%s%s", options->length ? "/" : "", part);
        } else if (part != parts && is_whole(part)) {
            snprintf(key, sizeof key, "arg%d", unnamed++);
            import_set_param(result, key, part);
        } else if (part != parts && colon && colon != part && is_whole(colon + 1)) {
            *colon = '\0';
            const bool taken = json_get(json_get(result, "params"), part);
            snprintf(key, sizeof key, "arg%d", taken ? unnamed++ : 0);
            import_set_param(result, taken ? key : part, colon + 1);
        } else {
            text_appendf(&operator_name, "%s%s", part == parts ? "" : "/", part);
        }
    }
    import_set_text(result, "operator", operator_name.data);
    free(operator_name.data);
    free(parts);
    return result;
}

static int64_t *note_on_case(import_job *job, const cJSON *result)
{
    char *text = json_print(result);
    int64_t *note = note_on(job, "case", text, strlen(text));
    free(text);
    return note;
}

static void survey_row(import_job *job, const cJSON *row)
{
    const char *name = json_string(row, "run_name"),
               *aggregate = json_string(row, "aggregate_name");
    if (aggregate && !text_equal(aggregate, "median") && !text_equal(aggregate, "mean"))
        return;
    int64_t *run = note_on(job, "run", name, strlen(name));
    *run |= !aggregate ? HAS_SAMPLES : text_equal(aggregate, "median") ? HAS_MEDIAN : 0;
    if (++*note_on(job, "rows", name, strlen(name)) > 1)
        return;
    text_buffer options = {0};
    cJSON *result = case_of(name, &options);
    int64_t *note = note_on_case(job, result);
    *note = *note ? SHARES_ITS_CASE : 1;
    cJSON_Delete(result);
    free(options.data);
}

static bool has_failed(const cJSON *row)
{
    return json_bool(row, "error_occurred", false) || json_bool(row, "skipped", false);
}

/* The median of the repetitions where the file has it, else the repetitions, else their mean. */
static bool is_wanted(import_job *job, const cJSON *row)
{
    const char *name = json_string(row, "run_name"),
               *aggregate = json_string(row, "aggregate_name");
    const int64_t has = *note_on(job, "run", name, strlen(name));
    if (text_equal(aggregate, "BigO") || text_equal(aggregate, "RMS"))
        import_warn(job, "the BigO and RMS rows are no times and were left out");
    if (!aggregate)
        return has_failed(row) || !(has & HAS_MEDIAN);
    return text_equal(aggregate, "median") ||
           (text_equal(aggregate, "mean") && !(has & (HAS_MEDIAN | HAS_SAMPLES)));
}

static cJSON *result_of(import_job *job, const cJSON *row)
{
    text_buffer options = {0};
    cJSON *result = case_of(json_string(row, "run_name"), &options);
    if (*note_on_case(job, result) == SHARES_ITS_CASE)
        import_set_param(result, "options", options.data);
    free(options.data);
    import_set_text(result, "name", json_string(row, "run_name"));
    import_set_text(result, "time", json_string(row, "context.date"));
    import_set_text(result, "label", json_string(row, "label"));
    const double time = import_number(json_get(row, "real_time"));
    const char *message =
        json_string(row, json_get(row, "skip_message") ? "skip_message" : "error_message");
    if (json_bool(row, "skipped", false))
        import_set_skipped(result, "unsupported", message);
    else if (has_failed(row) || isnan(time))
        import_set_no_figure(result, json_string(row, "real_time"),
                             message ? message : "the row has no real_time");
    if (json_get(result, "status"))
        return result;
    import_set_figure(result, "time", time, json_string(row, "time_unit"));
    if (json_string(row, "aggregate_name"))
        json_set_number(result, "samples",
                        import_number(json_get(row, json_get(row, "repetitions") ? "repetitions"
                                                                                 : "iterations")));
    const cJSON *counter;
    cJSON_ArrayForEach (counter, row) {
        if (cJSON_IsNumber(counter) &&
            (!own_field(counter->string) || text_ends_with(counter->string, "_per_second")))
            import_set_counter(result, counter->string, counter->valuedouble);
    }
    return result;
}

static bool finish(import_job *job, kb_error *err)
{
    cJSON *row;
    cJSON_ArrayForEach (row, job->kept) {
        const char *name = json_string(row, "name");
        if (text_ends_with(name, "_stddev") &&
            !text_equal(json_string(row, "run_type"), "iteration"))
            *note_on(job, "run", name, strlen(name) - strlen("_stddev")) |= HAS_STDDEV;
    }
    cJSON_ArrayForEach (row, job->kept) {
        label_row(job, row);
        survey_row(job, row);
    }
    cJSON_ArrayForEach (row, job->kept) {
        if (is_wanted(job, row) && !import_add_sample(job, result_of(job, row), err))
            return false;
    }
    return true;
}

const import_format google_benchmark_format = {.id = "google-benchmark",
                                               .is_json = is_json,
                                               .read_json = read_json,
                                               .is_header = is_header,
                                               .read_row = read_row,
                                               .finish = finish};
