/* reading.h: what the sequential test takes from a result. Pure functions. */
#pragma once

#include "gate/attempts.h"
#include "model/result.h"

reading_kind reading_kind_of(result_outcome outcome);

/* attempts_level() of a result's `quantiles_ns`, or `value` where it has none. */
double reading_level(const cJSON *quantiles, double value);

/* The minimum change that applies, as a fraction. `min_change` is 0 for the default. */
double reading_min_change(double min_change, double tick, double value);
