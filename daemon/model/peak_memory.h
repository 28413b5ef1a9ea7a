/* peak_memory.h: a Python case's peak memory. It travels with the case's time, as
 * `peak_memory_bytes`, and becomes a result of its own where results are stored or compared. */
#pragma once

#include "base/json.h"

#define PEAK_MEMORY_METRIC "peak_memory"

bool peak_memory_is_metric(const char *metric); /* accepts NULL */

/* Moves the peak memory out of a good result and into a new one, which the caller frees. NULL if
 * there is none. */
cJSON *peak_memory_split(cJSON *result);
