#include "compare/tolerances.h"

#include <math.h>

#include "base/text.h"

typedef struct {
    double rtol, atol, norm;
} bounds;

/* An absent bound is not applied. An element's bound is atol + rtol * |ref|, so where one of those
 * two is given, the other is 0. */
static bounds bounds_of(const cJSON *output)
{
    const cJSON *tolerance = json_get(output, "tolerance");
    const double absent = json_get(tolerance, "rtol") || json_get(tolerance, "atol") ? 0 : INFINITY;
    return (bounds){json_number(tolerance, "rtol", absent), json_number(tolerance, "atol", absent),
                    json_number(tolerance, "norm", INFINITY)};
}

static const cJSON *find_output(const cJSON *outputs, const char *name)
{
    const cJSON *output;
    cJSON_ArrayForEach (output, outputs) {
        if (text_equal(json_string(output, "name"), name))
            return output;
    }
    return NULL;
}

bool tolerances_are_wider(const cJSON *base, const cJSON *head)
{
    const cJSON *output, *head_outputs = json_get(head, "outputs");
    cJSON_ArrayForEach (output, json_get(base, "outputs")) {
        const bounds before = bounds_of(output);
        const bounds after = bounds_of(find_output(head_outputs, json_string(output, "name")));
        if (after.rtol > before.rtol || after.atol > before.atol || after.norm > before.norm)
            return true;
    }
    return false;
}
