/* sampler.h: takes samples from an open timer until the time is known well enough. */
#pragma once

#include "runner/timer.h"

/* Adds the time, its interval and the distribution to the result. The time is the median, or at a
 * sustained pace the mean. */
bool sampler_run(const timer *clock, const settings *how, outcome *out);

/* Replaces the result's time, interval and distribution with those of these samples. */
void sampler_replace(const sample *samples, size_t count, outcome *out);
