#include "model/peak_memory.h"

#include <math.h>

#include "base/text.h"
#include "model/result.h"

/* `baseline` and `flags` are not copied: speed-ups and timer warnings apply only to the time. */
static const char *const shared_fields[] = {
    "project",   "operator", "impl",           "params",      "identity", "device",
    "device_id", "timing",   "commit",         "commit_time", "subject",  "author",
    "branch",    "time",     "run_uuid",       "run_details", "purpose",  "side",
    "attempt",   "suite",    "script",         "status",      "verdict",  "min_change",
    "software",  "config",   "repeat_command", "in_job",      NULL};

bool peak_memory_is_metric(const char *metric)
{
    return text_equal(metric, PEAK_MEMORY_METRIC);
}

cJSON *peak_memory_split(cJSON *result)
{
    const double bytes = json_number(result, "peak_memory_bytes", NAN);
    if (!(bytes >= 0 && isfinite(bytes)) || !json_get(result, "median_ns") ||
        outcome_kind_of(result_read(result).outcome) != OUTCOME_GOOD)
        return NULL;
    cJSON_DeleteItemFromObjectCaseSensitive(result, "peak_memory_bytes");
    cJSON *memory = cJSON_CreateObject();
    json_copy_fields(memory, result, shared_fields);
    cJSON_DeleteItemFromObjectCaseSensitive(json_get(memory, "software"), "timer");
    json_set_string(memory, "metric", PEAK_MEMORY_METRIC);
    json_set_string(memory, "unit", "bytes");
    json_set_string(memory, "better", "lower");
    /* It is counted, not sampled, so its interval has no width. */
    json_set_number(memory, "value", bytes);
    json_set_number(memory, "ci_low", bytes);
    json_set_number(memory, "ci_high", bytes);
    return memory;
}
