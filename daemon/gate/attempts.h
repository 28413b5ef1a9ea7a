/* attempts.h: the sequential test: the verdict on one case of a paired run, and whether the case
 * needs more attempts. It is pure, and stops at the first attempt that settles the case, so the
 * worker and every later report agree. Only a later failure of the head reopens the case.
 * docs/reference/gate.md has the method. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "compare/paired.h"

enum { MAX_ATTEMPTS = 30 };

typedef enum {
    READING_NONE, /* skipped or absent */
    READING_GOOD,
    READING_ERROR,
    READING_FAULT,     /* a CUDA fault or a crash */
    READING_WRONG,     /* it failed its verdict */
    READING_CUT_SHORT, /* by a cancel or a busy device */
} reading_kind;

typedef struct {
    reading_kind kind;
    double level; /* see attempts_level() */
    double error; /* the standard error within its process, as a share; 0 where not known */
    bool throttled;
    double host_level, host_error; /* the same for `host_ns`, or 0 */
} side_reading;

typedef struct {
    side_reading sides[SIDES];
} paired_attempt;

typedef struct {
    bool planned[SIDES]; /* that side's suite has the case */
    double min_change;   /* the minimum change, as a fraction */
    double cases;        /* how many share the run's chance of a false alarm */
    bool higher_is_better;
    bool is_exact;          /* the value is counted, and has no sampling error */
    double host_min_change; /* `min_change` for `host_ns`; 0 where that is not judged */
    size_t min_attempts;    /* nothing is judged before so many */
} attempt_rules;

bool attempts_is_failure(reading_kind kind); /* an error, a fault or a wrong answer */

attempt_verdict attempts_judge(const paired_attempt *attempts, size_t count,
                               const attempt_rules *rules);

enum { ATTEMPT_QUANTILES = 21 };

/* The mean of the middle 80% of the samples. Where they have two modes the median jumps from one
 * to the other, and this moves smoothly. */
double attempts_level(const double quantiles[ATTEMPT_QUANTILES]);
