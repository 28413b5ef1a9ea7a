/* packages.h: the lists of installed packages that results name by `software.packages`, a digest.
 * `lists` is an object from each digest to its list, which maps names to versions. */
#pragma once

#include "base/json.h"

const char *packages_digest(const cJSON *software); /* or NULL */

/* Whether the result has its list as `packages`. Most results have only its digest. */
bool packages_are_carried(const cJSON *result);

/* Copies that list into `lists`, if it has one. */
void packages_collect(cJSON *lists, const cJSON *result);
