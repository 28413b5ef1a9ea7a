#include "util/throttling.h"

#include "base/text.h"

bool throttling_spoiled(const cJSON *result)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(result, "flags")) {
        if (text_equal(json_string(item, "code"), "throttled"))
            return true;
    }
    cJSON_ArrayForEach (item, json_get(json_get(result, "conditions"), "throttle_reasons")) {
        if (!text_equal(cJSON_GetStringValue(item), "power_cap"))
            return true;
    }
    return false;
}
