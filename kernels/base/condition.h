/* condition.h: one condition under a rule's `when` (docs/reference/suites.md), which has been
 * checked. */
#pragma once

#include "base/json.h"

/* `condition` is a value, a list of values or an object of comparisons. `value` may be NULL. */
bool condition_holds(const cJSON *condition, const cJSON *value);
