#include "model/accuracy.h"

#include <math.h>

#include "base/text.h"

/* The worst element's error differs between inputs and summation orders, but not threefold. Below
 * half of the tolerance a case has room to spare, however much its error grew. */
static const double MIN_GROWTH = 3, MIN_SHARE = 0.5;

/* An element's bound is atol + rtol * |ref|, so where one of those two is given, the other is 0. */
static output_bounds bounds_read(const cJSON *tolerance)
{
    const double absent = json_get(tolerance, "rtol") || json_get(tolerance, "atol") ? 0 : INFINITY;
    return (output_bounds){json_number(tolerance, "rtol", absent),
                           json_number(tolerance, "atol", absent),
                           json_number(tolerance, "norm", INFINITY)};
}

static checked_output output_read(const cJSON *json)
{
    const cJSON *tolerance = json_get(json, "tolerance");
    const cJSON *sketch = json_get(json, "reference_sketch");
    return (checked_output){.exists = json != NULL,
                            .name = json_string(json, "name"),
                            .passed = text_equal(json_string(json, "verdict"), "pass"),
                            .max_abs_error = json_number(json, "max_abs_error", NAN),
                            .norm_error = json_number(json, "norm_error", NAN),
                            .bounds = bounds_read(tolerance),
                            .tolerance = tolerance,
                            .reference = {.is_known = sketch != NULL,
                                          .elements = json_number(sketch, "elements", 1),
                                          .norm = json_number(sketch, "norm", 0),
                                          .sum_a = json_number(sketch, "sum_a", 0),
                                          .sum_b = json_number(sketch, "sum_b", 0)}};
}

checked_output accuracy_output_at(const cJSON *accuracy, int index)
{
    return output_read(cJSON_GetArrayItem(json_get(accuracy, "outputs"), index));
}

checked_output accuracy_output_named(const cJSON *accuracy, const char *name)
{
    const cJSON *output, *outputs = json_get(accuracy, "outputs");
    cJSON_ArrayForEach (output, outputs) {
        if (text_equal(json_string(output, "name"), name))
            break;
    }
    return output_read(output);
}

double accuracy_tolerance_used(const cJSON *accuracy)
{
    double worst = json_number(accuracy, "tolerance_used", NAN);
    const cJSON *output, *outputs = json_get(accuracy, "outputs");
    cJSON_ArrayForEach (output, outputs)
        worst = fmax(worst, json_number(output, "tolerance_used", NAN));
    return worst;
}

bool accuracy_has_worsened(double before, double after)
{
    return after > MIN_SHARE && after >= MIN_GROWTH * before;
}
