/* throttling.h: whether a result's figure is one of a slowed GPU. A steady power cap is not: that
 * is the speed which the kernel really has. */
#pragma once

#include "base/json.h"

bool throttling_spoiled(const cJSON *result);
