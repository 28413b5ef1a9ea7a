#include "compare/figure.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "suite/catalog.h"

outcome_kind figure_outcome_of(const char *status, const char *verdict)
{
    if (!status || text_equal(status, "skipped"))
        return OUTCOME_NONE;
    const bool passed = !verdict || text_equal(verdict, "pass") || text_equal(verdict, "unchecked");
    return passed && text_equal(status, "measured") ? OUTCOME_GOOD : OUTCOME_BAD;
}

outcome_kind figure_outcome(const cJSON *result)
{
    return figure_outcome_of(json_string(result, "status"), json_string(result, "verdict"));
}

static double either(const cJSON *result, const char *as_time, const char *as_other)
{
    const double time = json_number(result, as_time, NAN);
    return isnan(time) ? json_number(result, as_other, NAN) : time;
}

double figure_value(const cJSON *result)
{
    return either(result, "median_ns", "value");
}

bool figure_higher_is_better(const cJSON *result)
{
    return text_equal(json_string(result, "better"), "higher");
}

double figure_standard_error(const cJSON *result)
{
    return (either(result, "ci_high_ns", "ci_high") - either(result, "ci_low_ns", "ci_low")) /
           (2 * 1.96);
}

double figure_gap_between_intervals(const cJSON *smaller, const cJSON *larger)
{
    const double top = either(smaller, "ci_high_ns", "ci_high");
    return top > 0 ? either(larger, "ci_low_ns", "ci_low") / top : NAN;
}

double figure_worsening(double before, double after, bool higher_is_better)
{
    if (!(before > 0 && after > 0))
        return NAN;
    return higher_is_better ? log(before / after) : log(after / before);
}

void figure_copy_fields(cJSON *to, const cJSON *from, const char *const *keys)
{
    for (; *keys; keys++) {
        const cJSON *value = json_get(from, *keys);
        if (value && !cJSON_IsNull(value))
            cJSON_AddItemToObjectCS(to, *keys, json_copy(value));
    }
}

cJSON *figure_part(const cJSON *result, const char *key)
{
    const cJSON *part = json_get(result, key);
    return cJSON_IsRaw(part) ? json_parse(part->valuestring) : json_copy(part);
}

char *figure_key(const cJSON *result, const char *const *fields)
{
    cJSON *key = catalog_identity(NULL, NULL, NULL, json_get(result, "params"));
    for (; *fields; fields++) {
        const char *text = json_string(result, *fields);
        json_set_string(key, *fields, text ? text : "");
    }
    char *text = json_print(key);
    cJSON_Delete(key);
    return text;
}
