#include "compare/tolerances.h"

#include <math.h>

#include "base/text.h"
#include "util/strv.h"

/* What computing one reference in fp32 and in fp64 may set apart, as a share of its norm. */
static const double MAX_ROUNDING = 1e-6;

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

/* A reference may read the impl's outputs, as for the maximum of one, and then moves with the
 * impl's rounding. So the whole may be as far off as the base lets a single element be. */
static bool sketches_differ(const cJSON *base, const cJSON *head)
{
    const cJSON *before = json_get(base, "reference_sketch"),
                *after = json_get(head, "reference_sketch");
    if (!before || !after)
        return before != NULL;
    const bounds allowed = bounds_of(base);
    const double norm = json_number(before, "norm", 0);
    const double rms = norm / sqrt(fmax(1, json_number(before, "elements", 1)));
    const double one_element = fmin(allowed.atol + allowed.rtol * rms, allowed.norm * rms);
    const double margin = fmax(MAX_ROUNDING * norm, isfinite(one_element) ? one_element : 0);
    for (const char *const *key = STRV("norm", "sum_a", "sum_b"); *key; key++)
        if (fabs(json_number(before, *key, 0) - json_number(after, *key, 0)) > margin)
            return true;
    return false;
}

bool references_differ(const cJSON *base, const cJSON *head)
{
    const cJSON *output, *head_outputs = json_get(head, "outputs");
    cJSON_ArrayForEach (output, json_get(base, "outputs")) {
        const cJSON *after = find_output(head_outputs, json_string(output, "name"));
        if (after && sketches_differ(output, after))
            return true;
    }
    return false;
}
