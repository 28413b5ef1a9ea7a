#include "model/accuracy.h"

#include <math.h>

/* The worst element's error differs between inputs and summation orders, but not threefold. Below
 * half of the tolerance a case has room to spare, however much its error grew. */
static const double MIN_GROWTH = 3, MIN_SHARE = 0.5;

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
