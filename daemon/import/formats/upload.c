/* One whole run, as `--upload` sends it: a line {"upload": RUN}, and then its results in the native
 * form. Each has `in_job`, which says where the run's plan had it. */
#include <inttypes.h>

#include "import/dates.h"
#include "import/reader.h"
#include "util/iso_time.h"
#include "util/jsonc.h"
#include "util/names.h"
#include "util/strv.h"

enum { MAX_JOBS = 256 };

static const jsonc_field run_fields[] = {
    {"uuid", JSONC_STRING, true},
    {"purpose", JSONC_STRING, true},
    {"state", JSONC_STRING, true},
    {"project", JSONC_STRING, true},
    {"suite", JSONC_STRING, true},
    {"filter", JSONC_STRING, false},
    {"branch", JSONC_STRING, false},
    {"commit", JSONC_STRING, false},
    {"commit_time", JSONC_STRING, false},
    {"commit_depth", JSONC_INTEGER, false},
    {"subject", JSONC_STRING, false},
    {"author", JSONC_STRING, false},
    {"base", JSONC_STRING, false},
    {"harness_commit", JSONC_STRING, false},
    {"base_harness_commit", JSONC_STRING, false},
    {"gate", JSONC_STRING, false},
    {"unbuilt_side", JSONC_STRING, false},
    {"untouched", JSONC_INTEGER, false},
    {"message", JSONC_STRING, false},
    {"time", JSONC_STRING, true},
    {"started_time", JSONC_STRING, false},
    {"finished_time", JSONC_STRING, false},
    {"log", JSONC_STRING, false},
    {"results", JSONC_INTEGER, true},
    {"jobs", JSONC_ARRAY, true},
    {"accepted", JSONC_ARRAY, false},
    {0},
};

static const jsonc_field job_fields[] = {
    {"id", JSONC_INTEGER, true},
    {"state", JSONC_STRING, true},
    {"priority", JSONC_INTEGER, false},
    {"device", JSONC_STRING, true},
    {"device_kind", JSONC_STRING, true},
    {"device_id", JSONC_STRING, false},
    {"message", JSONC_STRING, false},
    {"started_time", JSONC_STRING, false},
    {"finished_time", JSONC_STRING, false},
    {0},
};

static const jsonc_field accepted_fields[] = {
    {"filter", JSONC_STRING, false},
    {"reason", JSONC_STRING, true},
    {"time", JSONC_STRING, true},
    {0},
};

static const jsonc_field in_job_fields[] = {
    {"job", JSONC_INTEGER, true},
    {"pair", JSONC_INTEGER, false},
    {"on_base", JSONC_INTEGER, false},
    {"on_head", JSONC_INTEGER, false},
    {"is_script", JSONC_INTEGER, false},
    {"call", JSONC_OBJECT, false},
    {0},
};

static bool is_json(const cJSON *first)
{
    return json_get(json_get(first, "upload"), "uuid") != NULL;
}

static bool check_word(const cJSON *object, const char *key, const char *const *words,
                       kb_error *err)
{
    const cJSON *word = json_get(object, key);
    return !word || jsonc_check_choice(NULL, word, key, words, err);
}

/* Only ended states are accepted, since the service would start to run any other job. */
static bool check_part(const cJSON *part, const jsonc_field *fields, kb_error *err)
{
    if (!jsonc_check_object(NULL, part, fields, err) ||
        !check_word(part, "state", STRV("done", "failed", "cancelled"), err))
        return false;
    for (const cJSON *member = part->child; member; member = member->next) {
        int64_t time_ms;
        if (text_ends_with(member->string, "time") &&
            !(iso_time_parse(member->valuestring, &time_ms, err) &&
              date_parse(member->valuestring, &time_ms, err)))
            return error_prefix(err, "%s", member->string);
    }
    return true;
}

static bool check_parts(const cJSON *run, const char *key, const jsonc_field *fields, kb_error *err)
{
    const cJSON *part, *parts = json_get(run, key);
    cJSON_ArrayForEach (part, parts) {
        if (!check_part(part, fields, err))
            return error_prefix(err, "%s", key);
    }
    return true;
}

static bool check_run(const cJSON *run, kb_error *err)
{
    if (!check_part(run, run_fields, err) || !check_parts(run, "jobs", job_fields, err) ||
        !check_parts(run, "accepted", accepted_fields, err) ||
        !check_word(run, "purpose", STRV("history", "gate"), err) ||
        !check_word(run, "gate", STRV("pass", "inconclusive", "fail"), err) ||
        !check_word(run, "unbuilt_side", STRV("base", "head"), err))
        return false;
    if (cJSON_GetArraySize(json_get(run, "jobs")) > MAX_JOBS)
        return error_set(err, ERROR_TOO_LARGE, "jobs: the limit is %d", MAX_JOBS);
    if (text_equal(json_string(run, "purpose"), "history") &&
        (json_get(run, "base") || json_get(run, "gate")))
        return error_set(err, ERROR_INVALID, "a history run has no base and no gate");
    return name_check(json_string(run, "project"), err) || error_prefix(err, "project");
}

static bool read_run(import_job *job, const cJSON *value, kb_error *err)
{
    if (job->kept->child)
        return error_set(err, ERROR_INVALID, "a second run starts here; send each file by itself");
    cJSON *run = json_append(job->kept, json_copy(json_get(value, "upload")));
    if (!check_run(run, err))
        return error_prefix(err, "upload");
    job->has_run = job->defaults->visit_run != NULL;
    return !job->has_run || job->defaults->visit_run(job->context, run, err);
}

static bool take_result(const cJSON *run, cJSON *result, kb_error *err)
{
    const cJSON *in_job = json_get(result, "in_job");
    if (!run || !in_job)
        return error_set(err, ERROR_INVALID, "this is neither an uploaded run nor a result of one");
    json_copy_fields(result, run, STRV("project", "purpose"));
    /* The run's `commit`, `branch` and `time` are what is stored. Copying them here makes the
     * import's own options of those names count as unused. */
    for (const char *const *key = STRV("commit", "branch", "time"); *key; key++) {
        if (!json_get(result, *key))
            json_copy_fields(result, run, STRV(*key));
    }
    return jsonc_check_object(NULL, in_job, in_job_fields, err) || error_prefix(err, "in_job");
}

static void read_json(import_job *job, cJSON *value)
{
    kb_error err = {0};
    if (!(is_json(value) ? read_run(job, value, &err) : take_result(job->kept->child, value, &err)))
        job->error = err;
    else if (!is_json(value))
        import_visit(job, value);
}

/* A file that was cut at the end of a line would show a verdict without its evidence. */
static void finish(import_job *job)
{
    const int64_t count = json_integer(job->kept->child, "results", 0);
    if (count != (int64_t)job->emitted)
        import_fail(job, ERROR_INVALID, "the run has %" PRId64 " results, but the file holds %zu",
                    count, job->emitted);
}

const import_format upload_format = {
    .id = "upload",
    .is_json = is_json,
    .read_json = read_json,
    .finish = finish,
    .is_native = true,
};
