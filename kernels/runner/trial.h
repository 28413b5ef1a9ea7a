/* trial.h: one attempt at one case, from its declaration to its result. */
#pragma once

#include "runner/device.h"

typedef struct trial trial;

/* Plans the case, allocates, and lets the impl prepare. NULL means that `out` is its outcome. */
trial *trial_prepare(device *on, const cJSON *request, outcome *out);
int64_t trial_seed(const trial *self); /* the request's, or the one that it chose */

/* Times it, and checks the very launch that was timed. */
void trial_measure(trial *self, outcome *out);

/* Launches it once, for a profiler. False means that `out` is its outcome. */
bool trial_profile(trial *self, outcome *out);

/* Reads its machine code and hardware counters, where the backend can. */
void trial_inspect(trial *self, outcome *out);

/* Launches it once, with no timer, and gives the verdict on that launch. */
void trial_check_once(trial *self, outcome *out);

/* Frees it, and adds to the outcome what did not come back. */
void trial_release(trial *self, outcome *out);
