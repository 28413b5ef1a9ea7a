#include "model/run_record.h"

#include "base/text.h"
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
              iso_time_check_plausible(member->valuestring, time_ms, err)))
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

bool run_record_check(const cJSON *run, kb_error *err)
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

bool job_place_check(const cJSON *json, kb_error *err)
{
    return jsonc_check_object(NULL, json, in_job_fields, err);
}

static int64_t time_at(const cJSON *json, const char *key)
{
    const char *text = json_string(json, key);
    int64_t time_ms = 0;
    if (text)
        iso_time_parse(text, &time_ms, &(kb_error){0});
    return time_ms;
}

run_record run_record_read(const cJSON *json)
{
    return (run_record){
        .purpose = run_purpose_parse(json_string(json, "purpose")),
        .uuid = json_string(json, "uuid"),
        .project = json_string(json, "project"),
        .suite = json_string(json, "suite"),
        .filter = json_string(json, "filter"),
        .branch = json_string(json, "branch"),
        .commit = json_string(json, "commit"),
        .subject = json_string(json, "subject"),
        .author = json_string(json, "author"),
        .base = json_string(json, "base"),
        .harness_commit = {[SIDE_HEAD] = json_string(json, "harness_commit"),
                           [SIDE_BASE] = json_string(json, "base_harness_commit")},
        .state = json_string(json, "state"),
        .message = json_string(json, "message"),
        .unbuilt_side = json_string(json, "unbuilt_side"),
        .log = json_string(json, "log"),
        .time_ms = time_at(json, "time"),
        .commit_time_ms = time_at(json, "commit_time"),
        .started_time_ms = time_at(json, "started_time"),
        .finished_time_ms = time_at(json, "finished_time"),
        .commit_depth = json_integer(json, "commit_depth", 0),
        .untouched = json_integer(json, "untouched", 0),
        .jobs = json_get(json, "jobs"),
        .accepted = json_get(json, "accepted"),
    };
}

job_record job_record_read(const cJSON *json)
{
    return (job_record){
        .id = json_integer(json, "id", 0),
        .priority = json_integer(json, "priority", 0),
        .started_time_ms = time_at(json, "started_time"),
        .finished_time_ms = time_at(json, "finished_time"),
        .state = json_string(json, "state"),
        .message = json_string(json, "message"),
        .device = json_string(json, "device"),
        .device_kind = json_string(json, "device_kind"),
        .device_id = json_string(json, "device_id"),
    };
}

acceptance_record acceptance_record_read(const cJSON *json)
{
    return (acceptance_record){
        .filter = json_string(json, "filter"),
        .reason = json_string(json, "reason"),
        .time_ms = time_at(json, "time"),
    };
}

job_place job_place_read(const cJSON *json)
{
    return (job_place){
        .job = json_integer(json, "job", 0),
        .pair = json_integer(json, "pair", 0),
        .on_base = json_integer(json, "on_base", 0) != 0,
        .on_head = json_integer(json, "on_head", 0) != 0,
        .is_script = json_integer(json, "is_script", 0) != 0,
        .call = json_get(json, "call"),
    };
}

result_run result_run_read(const cJSON *result)
{
    return (result_run){.uuid = json_string(result, "run_uuid"),
                        .purpose = run_purpose_parse(json_string(result, "purpose")),
                        .side = run_side_parse(json_string(result, "side")),
                        .commit = json_string(result, "commit"),
                        .branch = json_string(result, "branch"),
                        .time = json_string(result, "time"),
                        .commit_time = json_string(result, "commit_time"),
                        .details = json_get(result, "run_details"),
                        .attempt = (int)json_integer(result, "attempt", 0)};
}
