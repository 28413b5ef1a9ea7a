/* significance.h: how far a value must move before chance cannot explain it. Pure functions. */
#pragma once

#include <stddef.h>

#define SIGNIFICANCE_FALSE_ALARMS 0.01

/* The standard errors, either way, that any of `tests` normal variables exceeds once in a hundred
 * times (Bonferroni's bound, which holds however they depend on each other). */
double significance_z(double tests);

/* The same bound where the noise was itself estimated, from this many points. */
double significance_widen(double z, size_t points);

typedef struct {
    double share;    /* the standard deviation from run to run, over the level */
    double mode_gap; /* where it keeps jumping between two levels, the log of their ratio; or 0 */
    size_t points;   /* that it rests on; 0 where nothing is known */
} run_noise;

enum { NOISE_MAX_POINTS = 30 };

/* The noise of up to NOISE_MAX_POINTS values, in order. Steps and rare outliers are left out. */
run_noise significance_noise(const double *values, size_t count);
