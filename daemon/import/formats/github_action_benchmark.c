/* github-action-benchmark: the list that its custom tools take, and the history in its data.js. */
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
    /* For Go the unit runs on, after a tab, with the other measurements of the line. */
    char *unit = written ? text_format("%.*s", (int)strcspn(written, "\t"), written) : NULL;
    import_read_figure(result, NULL, json_get(bench, "value"), unit);
    free(unit);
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
    /* The action wrongly treats Go's MB/s and JMH's ops/s as better when lower. */
    return !text_equal(tool, "customSmallerIsBetter") && unit_better(unit) ? unit_better(unit)
                                                                           : "lower";
}

static bool is_statistic(const char *tool, const char *name)
{
    return text_equal(tool, "googlecpp") && name &&
           (text_ends_with(name, "_stddev") || text_ends_with(name, "_cv") ||
            text_ends_with(name, "_BigO") || text_ends_with(name, "_RMS"));
}

static void read_run(import_job *job, const cJSON *run, const char *suite)
{
    const cJSON *benches = json_get(run, "benches"), *bench;
    const char *tool = json_string(run, "tool");
    if (!cJSON_IsArray(benches))
        import_fail(job, ERROR_INVALID, "benches: must be a list");
    cJSON *shared = fields_of_run(job, run, suite);
    cJSON_ArrayForEach (bench, benches) {
        if (is_statistic(tool, json_string(bench, "name"))) {
            import_warn(job, "the stddev, cv, BigO and RMS entries are no times and were left out");
            continue;
        }
        /* Suites often run the same benchmarks in different ways. "Benchmark" is the default. */
        cJSON *result = result_of(bench, text_equal(suite, "Benchmark") ? NULL : suite);
        json_merge(result, shared);
        json_set_string(result, "better", direction_of(tool, json_string(result, "unit")));
        import_add_sample(job, result);
    }
    cJSON_Delete(shared);
    import_emit_medians(job);
}

/* The action is told the direction of such a list, whatever its units; so the uploader's word wins.
 */
static void read_custom(import_job *job, const cJSON *bench)
{
    cJSON *result = result_of(bench, NULL);
    if (json_get(result, "unit") && !unit_in_ns(json_string(result, "unit")))
        import_set_text(result, "better", import_use_option(job, "better"));
    import_emit(job, result);
}

static void read_json(import_job *job, cJSON *value)
{
    const cJSON *suites = json_get(value, "entries");
    if (!cJSON_IsObject(suites))
        read_custom(job, value);
    for (const cJSON *suite = cJSON_IsObject(suites) ? suites->child : NULL; suite;
         suite = suite->next) {
        size_t index = 0;
        for (const cJSON *run = suite->child; run && !job->error.kind; run = run->next, index++) {
            read_run(job, run, suite->string);
            if (job->error.kind)
                error_prefix(&job->error, "entries[\"%.80s\"][%zu]", suite->string, index);
        }
    }
}

const import_format github_action_benchmark_format = {
    .id = "github-action-benchmark", .is_json = is_json, .read_json = read_json};
