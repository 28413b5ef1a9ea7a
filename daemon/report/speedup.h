/* speedup.h: each impl against its baseline, or against itself on another device model.
 * Pure functions; the caller frees what they return. */
#pragma once

#include "model/result.h"

/* What results are compared with. At most one is set. */
typedef struct {
    const char *impl;   /* this impl, in place of each result's own baseline */
    const char *device; /* the same impl on this device model */
} speedup_baseline;

typedef struct {
    bool has_baseline;          /* other than itself */
    series_key key;             /* the baseline's */
    const bench_result *result; /* the baseline's, or NULL */
} speedup_match;

/* One for each result. `chosen` may be NULL. */
speedup_match *speedup_match_all(const bench_result *results, size_t count,
                                 const speedup_baseline *chosen);

/* One item for each result that has a baseline other than itself, with result_speedup() as its
 * `speedup`. `chosen` may be NULL. */
cJSON *speedup_cases(const bench_result *results, size_t count, const speedup_baseline *chosen);

/* Those items summed up by project, operator, impl, baseline, device, timing and metric. */
cJSON *speedup_groups(const cJSON *cases);

/* `values` has a row of `cases` speed-ups for each of `runs`, oldest first, with NaN for none.
 * Gives the last run its plain geomean, and each earlier run that of the next, moved by the change
 * in the cases which both have. So cases that come and go do not move the trend. */
typedef struct {
    double geomean; /* NaN for a run without speed-ups */
    size_t cases, common_cases;
} speedup_point;
void speedup_trend(const double *values, size_t runs, size_t cases, speedup_point *trend);
