#include "model/packages.h"

const char *packages_digest(const cJSON *software)
{
    return json_string(software, "packages");
}

bool packages_are_carried(const cJSON *result)
{
    return cJSON_IsObject(json_get(result, "packages")) &&
           packages_digest(json_get(result, "software"));
}

void packages_collect(cJSON *lists, const cJSON *result)
{
    if (packages_are_carried(result))
        json_set(lists, packages_digest(json_get(result, "software")),
                 json_copy(json_get(result, "packages")));
}
