/* tolerances.h: whether one result was checked with a wider tolerance than another, or with a
 * different reference. */
#pragma once

#include "base/json.h"

/* Takes the two `accuracy` objects, either of which may be NULL. True where an output has a wider
 * bound on the head, or where the head left out an output that the base checked. */
bool tolerances_are_wider(const cJSON *base, const cJSON *head);

/* For results of one seed: whether the sketches of their references differ, or the head lost one.
 */
bool references_differ(const cJSON *base, const cJSON *head);
