#include "model/run_record.h"

#include "util/iso_time.h"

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
