/* sampler.h: takes samples from an open timer until its figure is known well enough. */
#pragma once

#include "runner/timer.h"

/* Adds the figure, its interval and the distribution to the result. The figure is the median, or
 * at a sustained pace the mean. */
bool sampler_run(const timer *clock, const settings *how, outcome *out);

/* Puts the median of these samples, and all that describes it, in the place of the figure. */
void sampler_replace(const sample *samples, size_t count, outcome *out);
