#include "base/condition.h"

static bool is_among(const cJSON *value, const cJSON *node)
{
    if (json_same_value(value, node))
        return true;
    for (const cJSON *item = cJSON_IsArray(node) ? node->child : NULL; item; item = item->next) {
        if (json_same_value(value, item))
            return true;
    }
    return false;
}

static bool compares(const cJSON *value, const cJSON *comparison)
{
    const char *sign = comparison->string;
    if (sign[0] == '=' || sign[0] == '!')
        return is_among(value, comparison) == (sign[0] == '=');
    const double number = cJSON_GetNumberValue(value), bound = comparison->valuedouble;
    return (sign[0] == '<' ? number < bound : number > bound) ||
           (sign[1] == '=' && number == bound);
}

bool condition_holds(const cJSON *condition, const cJSON *value)
{
    if (!cJSON_IsObject(condition))
        return is_among(value, condition);
    for (const cJSON *comparison = condition->child; comparison; comparison = comparison->next) {
        if (!compares(value, comparison))
            return false;
    }
    return true;
}
