/* accuracy.h: how much of its tolerance a result uses, and when a rise in that share is worth
 * telling. Alerts and comparisons share this rule. Pure. */
#pragma once

#include "base/json.h"

/* The largest share of its tolerance that a result's `accuracy` object shows, over the whole
 * result and each output. 1 is the limit. NaN where it is unknown, as for NULL. */
double accuracy_tolerance_used(const cJSON *accuracy);

/* Whether `after` is over half of the tolerance and at least three times `before`. False where
 * either share is NaN. The caller checks that the case still passes. */
bool accuracy_has_worsened(double before, double after);
