/* sampler.h: takes samples from an open timer until the median is known well enough. */
#pragma once

#include "runner/timer.h"

/* Adds the median, its interval and the distribution to the result. */
bool sampler_run(const timer *clock, double time_cap_ns, outcome *out);
