/* paired.h: what a paired run's attempts showed about each series. gate/ works these verdicts out,
 * and a comparison takes them as input in place of its own thresholds. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "model/run.h"

/* How the head's outputs compare with the base's, where there is no reference. The worst is last.
 */
typedef enum {
    OUTPUTS_ALIKE,    /* or there are none */
    OUTPUTS_VARY,     /* they differ, but so do the base's own */
    OUTPUTS_IN_DOUBT, /* they differ, and the base has yet to show whether it repeats itself */
    OUTPUTS_CHANGED,
} outputs_finding;

typedef struct {
    bool settled;  /* else it needs another attempt */
    int direction; /* 1 where the head's value is surely higher, -1 lower, else 0 */
    size_t used;   /* attempts */
    /* The attempt that stands for each side. For a broken head, one in which it failed. */
    size_t shown[SIDES];
    bool head_lost; /* the head is not good, and the base fared differently */
    bool host_rose; /* the case is `cpu_bound`, and the head's `host_ns` is surely higher */
    outputs_finding outputs;

    /* Each of these makes the gate inconclusive. */
    bool slowdown_possible;  /* undecided, and a slowdown of 5% or `min_change` is possible */
    bool errors_on_both;     /* errors recurred, and both sides had them */
    bool throttled;          /* it looks changed, but only in throttled attempts */
    bool host_rise_possible; /* it is `cpu_bound`, and `host_ns` looks higher but is undecided */

    /* These are only notes. */
    bool noisy;           /* undecided after all attempts; also set with `slowdown_possible` */
    size_t head_failures; /* errors and skips that did not count against the head */
    size_t base_failures; /* the same for the base */
} attempt_verdict;

typedef struct {
    int64_t series;
    double levels[SIDES]; /* of the attempts that stand for each side */
    double min_change;    /* as a share of the base */
    bool higher_is_better, in_head_suite;
    attempt_verdict verdict;
} paired_case;

typedef struct {
    paired_case *items; /* ordered by series */
    size_t count;
} paired_cases;

const paired_case *paired_find(const paired_cases *cases, int64_t series); /* or NULL */
