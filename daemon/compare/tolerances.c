#include "compare/tolerances.h"

#include <math.h>

#include "model/accuracy.h"

/* How far one reference may differ between fp32 and fp64, as a share of its norm. */
static const double MAX_ROUNDING = 1e-6;

bool tolerances_are_wider(const cJSON *base, const cJSON *head)
{
    checked_output output;
    for (int i = 0; (output = accuracy_output_at(base, i)).exists; i++) {
        const output_bounds before = output.bounds;
        const output_bounds after = accuracy_output_named(head, output.name).bounds;
        if (after.rtol > before.rtol || after.atol > before.atol || after.norm > before.norm)
            return true;
    }
    return false;
}

/* A reference may read the impl's outputs, for example to take their maximum, and then it moves
 * with the impl's rounding. So the sums may differ by the error that the base allows one element.
 */
static bool sketches_differ(const checked_output *base, const checked_output *head)
{
    const reference_sketch before = base->reference, after = head->reference;
    if (!before.is_known || !after.is_known)
        return before.is_known;
    const output_bounds allowed = base->bounds;
    const double rms = before.norm / sqrt(fmax(1, before.elements));
    const double one_element = fmin(allowed.atol + allowed.rtol * rms, allowed.norm * rms);
    const double margin = fmax(MAX_ROUNDING * before.norm, isfinite(one_element) ? one_element : 0);
    return fabs(before.norm - after.norm) > margin || fabs(before.sum_a - after.sum_a) > margin ||
           fabs(before.sum_b - after.sum_b) > margin;
}

bool references_differ(const cJSON *base, const cJSON *head)
{
    checked_output before;
    for (int i = 0; (before = accuracy_output_at(base, i)).exists; i++) {
        const checked_output after = accuracy_output_named(head, before.name);
        if (after.exists && sketches_differ(&before, &after))
            return true;
    }
    return false;
}
