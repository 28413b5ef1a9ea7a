/* github-action-benchmark: the list that its custom tools take, and the history in its data.js. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "import/dates.h"
#include "import/reader.h"
#include "import/units.h"
#include "util/digest.h"

/* An entry with params or a verdict, which the action has no place for, is a flat record. */
static bool is_json(const cJSON *first)
{
    return cJSON_IsObject(json_get(first, "entries")) ||
           (json_string(first, "name") && json_get(first, "value") &&
            !heading_among_members(first, ROLE_PARAM) &&
            !heading_among_members(first, ROLE_VERDICT));
}

static cJSON *result_of(const cJSON *bench, const char *impl)
{
    cJSON *result = import_result(json_string(bench, "name"), impl);
    const char *written = json_string(bench, "unit");
    /* For Go the unit runs on, after a tab, with the other figures of the line. */
    char *unit = written ? text_format("%.*s", (int)strcspn(written, "\t"), written) : NULL;
    const double value = import_number(json_get(bench, "value"));
    import_set_figure(result, NULL, value, unit);
    free(unit);
    if (isnan(value))
        import_set_no_figure(result, cJSON_GetStringValue(json_get(bench, "value")),
                             "its value is not a number");
    if (json_get(bench, "range"))
        json_set(result, "range", json_copy(json_get(bench, "range")));
    import_set_text(result, "label", json_string(bench, "extra"));
    return result;
}

/* The history grows and is uploaded again. With the same UUIDs, only its new runs are added. */
static void set_run_uuid(const import_job *job, cJSON *shared, const char *suite)
{
    const import_defaults *given = job->defaults;
    char *run = json_print(shared);
    char *seed = text_format("%s\n%s\n%s\n%s", given->project ? given->project : "builtin",
                             given->branch ? given->branch : "", suite, run);
    json_set_format(shared, "run_uuid", "%.32s", digest_text(seed).text);
    free(seed);
    free(run);
}

static cJSON *fields_of_run(import_job *job, const cJSON *run, const char *suite)
{
    cJSON *shared = cJSON_CreateObject();
    const cJSON *commit = json_get(run, "commit");
    import_set_text(shared, "commit", json_string(commit, "id"));
    const char *committed = json_string(commit, "timestamp");
    kb_error cause;
    if (committed && !date_parse(committed, &(int64_t){0}, &cause))
        import_warn(job, "a commit's timestamp was left out: %s", cause.message);
    else
        import_set_text(shared, "commit_time", committed);
    json_set(shared, "time", json_copy(json_get(run, "date")));
    set_run_uuid(job, shared, suite);
    cJSON *details = json_object_at(shared, "run_details");
    json_set_string(details, "suite", suite);
    const char *message = json_string(commit, "message");
    if (message)
        json_set_format(details, "subject", "%.*s", (int)strcspn(message, "\r\n"), message);
    return shared;
}

static const char *direction_of(const char *tool, const char *unit)
{
    if (text_equal(tool, "customBiggerIsBetter") || text_equal(tool, "pytest") ||
        text_equal(tool, "benchmarkjs"))
        return "higher";
    /* The action holds Go's MB/s and JMH's ops/s to be better when lower. */
    return !text_equal(tool, "customSmallerIsBetter") && unit_better(unit) ? unit_better(unit)
                                                                           : "lower";
}

static bool is_statistic(const char *tool, const char *name)
{
    return text_equal(tool, "googlecpp") && name &&
           (text_ends_with(name, "_stddev") || text_ends_with(name, "_cv") ||
            text_ends_with(name, "_BigO") || text_ends_with(name, "_RMS"));
}

static bool read_run(import_job *job, const cJSON *run, const char *suite, kb_error *err)
{
    const cJSON *benches = json_get(run, "benches"), *bench;
    const char *tool = json_string(run, "tool");
    if (!cJSON_IsArray(benches))
        return error_set(err, ERROR_INVALID, "benches: must be a list");
    cJSON *shared = fields_of_run(job, run, suite);
    bool ok = true;
    for (bench = benches->child; ok && bench; bench = bench->next) {
        if (is_statistic(tool, json_string(bench, "name"))) {
            import_warn(job, "the stddev, cv, BigO and RMS entries are no times and were left out");
            continue;
        }
        /* Suites often run the same benchmarks in different ways. "Benchmark" is the default. */
        cJSON *result = result_of(bench, text_equal(suite, "Benchmark") ? NULL : suite);
        json_merge(result, shared);
        json_set_string(result, "better", direction_of(tool, json_string(result, "unit")));
        ok = import_add_sample(job, result, err);
    }
    cJSON_Delete(shared);
    return ok && import_emit_medians(job, err);
}

/* The action is told the direction of such a list, whatever its units; so the uploader's word wins.
 */
static bool read_custom(import_job *job, const cJSON *bench, kb_error *err)
{
    cJSON *result = result_of(bench, NULL);
    if (json_get(result, "unit") && !unit_in_ns(json_string(result, "unit")))
        import_set_text(result, "better", import_use_default(job, DEFAULT_BETTER));
    return import_emit(job, result, err);
}

static bool read_json(import_job *job, cJSON *value, kb_error *err)
{
    const cJSON *suites = json_get(value, "entries"), *suite, *run;
    if (!cJSON_IsObject(suites))
        return read_custom(job, value, err);
    cJSON_ArrayForEach (suite, suites) {
        size_t index = 0;
        cJSON_ArrayForEach (run, suite) {
            if (!read_run(job, run, suite->string, err))
                return error_prefix(err, "entries[\"%.80s\"][%zu]", suite->string, index);
            index++;
        }
    }
    return true;
}

const import_format github_action_benchmark_format = {
    .id = "github-action-benchmark", .is_json = is_json, .read_json = read_json};
