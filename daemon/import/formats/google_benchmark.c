/* Google Benchmark's JSON and CSV. Rows of either are kept in the JSON's shape until the end, since
 * only the whole file tells which of them are aggregates and which to prefer. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "import/columns.h"
#include "import/dates.h"
#include "import/words.h"

enum { MAX_ROWS = 50000, SHARES_ITS_CASE = -1 };

static void keep(import_job *job, cJSON *row)
{
    json_append(job->kept, row);
    if (++job->kept_values > MAX_ROWS)
        import_fail(job, ERROR_TOO_LARGE, "the file may have up to %d rows", MAX_ROWS);
    const char *name = json_string(row, "name");
    if (!name)
        import_fail(job, ERROR_INVALID, "a benchmark has no name");
    else if (text_ends_with(name, "_stddev") &&
             !text_equal(json_string(row, "run_type"), "iteration"))
        *import_note(job, "stddev %.*s", (int)(strrchr(name, '_') - name), name) = true;
}

static bool is_json(const cJSON *first)
{
    const cJSON *benchmarks = json_get(first, "benchmarks");
    return cJSON_IsArray(benchmarks) &&
           (json_get(first, "context") || json_get(benchmarks->child, "real_time"));
}

static void read_json(import_job *job, cJSON *root)
{
    cJSON *benchmarks = json_get(root, "benchmarks");
    const char *date = json_string(json_get(root, "context"), "date");
    if (!cJSON_IsArray(benchmarks))
        import_fail(job, ERROR_INVALID, "benchmarks: must be a list");
    kb_error cause;
    if (date && !date_parse(date, &(int64_t){0}, &cause)) {
        import_warn(job, "the date was left out: %s", cause.message);
        date = NULL;
    }
    while (!job->error.kind && benchmarks->child) {
        cJSON *row = cJSON_DetachItemViaPointer(benchmarks, benchmarks->child);
        keep(job, row);
        import_set_text(row, "context.date", job->error.kind ? NULL : date);
    }
}

/* What is neither this nor text is a counter. */
#define OWN_FIELDS                                                                                 \
    "name iterations real_time cpu_time time_unit label error_occurred error_message "             \
    "family_index per_family_instance_index repetitions repetition_index threads"

static void read_row(table_reader *r)
{
    const table *rows = r->rows;
    if (rows->row.count == 1) {
        import_warn(r->job, "line %zu is no row of the table and was left out", rows->line);
        return;
    }
    table_check_width(rows, (size_t)table_column(&rows->header, "real_time") + 2);
    const double time = table_field_number(rows, "real_time");
    cJSON *row = cJSON_CreateObject();
    EACH_COLUMN (c, r) {
        char *key = words_match(c->title, OWN_FIELDS " bytes_per_second items_per_second")
                        ? words_of(c->title)
                        : text_dup(c->title);
        const double number = table_number_or_nan(rows, c->cell);
        const bool is_true = strcasecmp(c->cell, "true") == 0;
        if (*c->cell && text_equal(key, "error_occurred"))
            json_set_bool(row, is_true ? key : "skipped", is_true || !(time > 0));
        else if (!isnan(number) && !text_equal(key, "name"))
            json_set_number(row, key, number);
        else
            import_set_text(row, key, c->cell);
        free(key);
    }
    keep(r->job, row);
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
        (is_fit || *import_note(job, "stddev %.*s", (int)stem, name))) {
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

/* "Fixture/Case<float>/8/n:16/real_time" is the operator Fixture/Case<float> with two params. Run
 * options become a param only once another name was seen that differs in nothing else. */
static cJSON *case_of(import_job *job, const char *name)
{
    cJSON *result = import_result(NULL, NULL);
    text_buffer operator_name = {0}, options = {0};
    char *parts = text_dup(name), *rest = parts;
    int unnamed = 0;
    for (char *part; (part = strsep(&rest, "/"));) {
        char *colon = strrchr(part, ':'), key[32];
        if (part != parts && is_run_option(part)) {
            text_appendf(&options, "%s%s", options.length ? "/" : "", part);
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
    char *text = json_print(result);
    int64_t *first = import_note(job, "case %s", text), own = (int64_t)(strmap_hash(name) >> 2) + 1;
    *first = !*first || *first == own ? own : SHARES_ITS_CASE;
    if (*first == SHARES_ITS_CASE)
        import_set_param(result, "options", options.data);
    free(text);
    free(options.data);
    free(operator_name.data);
    free(parts);
    return result;
}

static bool has_failed(const cJSON *row)
{
    return json_bool(row, "error_occurred", false) || json_bool(row, "skipped", false);
}

/* The order of preference: the median of the repetitions, the repetitions themselves, then their
 * mean. 0 means that the row is not a time. */
static int rank_of(const cJSON *row)
{
    const char *aggregate = json_string(row, "aggregate_name");
    return text_equal(aggregate, "median") ? 3 : !aggregate ? 2 : text_equal(aggregate, "mean");
}

static cJSON *result_of(import_job *job, const cJSON *row)
{
    cJSON *result = case_of(job, json_string(row, "run_name"));
    import_set_text(result, "name", json_string(row, "run_name"));
    import_set_text(result, "time", json_string(row, "context.date"));
    import_set_text(result, "label", json_string(row, "label"));
    const double time = import_number(json_get(row, "real_time"));
    const char *written = json_string(row, "real_time");
    const char *message =
        json_string(row, json_get(row, "skip_message") ? "skip_message" : "error_message");
    if (json_bool(row, "skipped", false))
        import_set_outcome(result, CELL_SKIPPED, message);
    else if (has_failed(row) || isnan(time))
        import_set_outcome(result, CELL_ERROR,
                           says_out_of_memory(written) ? written
                           : message                   ? message
                                                       : "the row has no real_time");
    if (json_get(result, "status"))
        return result;
    import_set_figure(result, "time", time, json_string(row, "time_unit"));
    if (json_string(row, "aggregate_name"))
        json_set_number(result, "samples",
                        import_number(json_get(row, json_get(row, "repetitions") ? "repetitions"
                                                                                 : "iterations")));
    const cJSON *counter;
    cJSON_ArrayForEach (counter, row) {
        if (cJSON_IsNumber(counter) && !words_include(OWN_FIELDS, counter->string))
            import_set_counter(result, counter->string, counter->valuedouble);
    }
    return result;
}

static void finish(import_job *job)
{
    cJSON *row;
    cJSON_ArrayForEach (row, job->kept) {
        label_row(job, row);
        int64_t *best = import_note(job, "rank %s", json_string(row, "run_name"));
        if (rank_of(row) > *best) {
            *best = rank_of(row);
            cJSON_Delete(case_of(job, json_string(row, "run_name")));
        }
    }
    cJSON_ArrayForEach (row, job->kept) {
        const char *aggregate = json_string(row, "aggregate_name");
        if (text_equal(aggregate, "BigO") || text_equal(aggregate, "RMS"))
            import_warn(job, "the BigO and RMS rows are no times and were left out");
        const int64_t best = *import_note(job, "rank %s", json_string(row, "run_name"));
        if ((best && rank_of(row) == best) || (!aggregate && has_failed(row)))
            import_add_sample(job, result_of(job, row));
    }
}

const import_format google_benchmark_format = {.id = "google-benchmark",
                                               .is_json = is_json,
                                               .read_json = read_json,
                                               .marks = STRV("name", "real_time", "cpu_time"),
                                               .read_row = read_row,
                                               .finish = finish};
