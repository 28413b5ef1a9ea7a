/* threshold.h: how far two values of an unpaired comparison may differ by noise alone. */
#pragma once

#include "model/result.h"
#include "stats/significance.h"

/* The change that counts where nothing is known of the noise, and that noise never excuses. */
#define THRESHOLD_DEFAULT 0.05

typedef struct {
    double log_ratio;
    const char *source; /* "history", "interval" or "default" */
} noise_threshold;

/* Both results are good. `z` is from significance_z(). */
noise_threshold threshold_between(const bench_result *base, const bench_result *head,
                                  run_noise history, double z);
