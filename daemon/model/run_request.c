#include "model/run_request.h"

#include "base/text.h"

run_request run_request_read(const cJSON *json)
{
    const cJSON *priority = json_get(json, "priority");
    run_request request = {
        .project = json_string(json, "project"),
        .suite = json_string(json, "suite"),
        .filter = json_string(json, "filter"),
        .commit = json_string(json, "commit"),
        .branch = json_string(json, "branch"),
        .base = json_string(json, "base"),
        .device = json_get(json, "device"),
        .has_priority = priority != NULL,
        .priority = json_is_integer(priority) ? (int64_t)priority->valuedouble : 0,
        .retune = json_bool(json, "retune", false),
        .merge_base = json_bool(json, "merge_base", false),
        .ignore_paths = json_bool(json, "ignore_paths", false),
        .detail = json,
    };
    request.builtin = !request.project || text_equal(request.project, BUILTIN_PROJECT);
    request.paired = request.base || request.merge_base;
    return request;
}
