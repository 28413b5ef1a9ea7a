/* compare_case.h: one case of a comparison: its two results, and how it changed. */
#pragma once

#include "compare/paired.h"
#include "model/acceptance.h"
#include "model/gate.h"
#include "model/result.h"

/* Worst first. */
typedef enum {
    CHANGE_BROKEN,
    CHANGE_REGRESSED,
    CHANGE_MISSING,
    CHANGE_IMPROVED,
    CHANGE_FIXED,
    CHANGE_NEW,
    CHANGE_RETIRED,
    CHANGE_UNCHANGED,
    CHANGE_KINDS,
} compare_change;

extern const char *const compare_change_names[CHANGE_KINDS];

/* What keeps a case from being shown to be correct and no slower. Each makes the gate inconclusive.
 * The table accepted_cases keeps these numbers, so add new ones at the end. */
typedef enum {
    HOLDUP_MISSING,
    HOLDUP_OTHER_TIMING,
    HOLDUP_OTHER_DEVICE,
    HOLDUP_OTHER_UNIT,
    HOLDUP_OTHER_TIMER,
    HOLDUP_FAILS_ON_BOTH,
    HOLDUP_LOOSENED_TOLERANCE,
    HOLDUP_GAINED_FLAG,
    HOLDUP_THROTTLED,
    HOLDUP_UNSETTLED,
    HOLDUP_MAYBE_SLOWER,
    HOLDUP_HOST_MAYBE_SLOWER,
    HOLDUP_NO_BASE,
    HOLDUP_OMITTED, /* it is missing, since a script that worked no longer reports it */
    HOLDUP_CHANGED_OUTPUT,
    HOLDUP_CHANGED_REFERENCE,
    HOLDUP_KINDS,
} compare_holdup;

typedef struct {
    const bench_result *base, *head; /* one may be NULL */
    /* The other side's result of this case, where its timing, device or unit differs. */
    const bench_result *counterpart;
    /* The other side's result of a case that differs from this one only in its operator. */
    const bench_result *renamed;
    const paired_case *paired; /* or NULL */
    compare_change change;
    unsigned holdups;           /* a bit for each compare_holdup */
    unsigned gained_flags;      /* a bit for each result_flag behind HOLDUP_GAINED_FLAG */
    const acceptance *accepted; /* or NULL */
    double ratio;               /* head over base; NaN unless both are good */
    double worsening;           /* see value_worsening() */
    double min_change;          /* as a share of the base; NaN unless both are good */
    double threshold;       /* the share that it had to exceed; NaN if it is under `min_change` */
    const char *noise_from; /* "history", "interval" or "default", with a threshold */
    double tolerance_used[SIDES]; /* NaN where it is not known */
    bool less_accurate;           /* it still passes, but uses much more of its tolerance */
    bool throttled;               /* throttling keeps its values from being compared */
    bool noisy;                   /* it may have changed, but its noise could hide that */
    bool other_timer; /* it moved beyond its noise, but the two sides' `software.timer` differs */
    bool host_regressed; /* it regressed in `host_ns`, and not in its GPU time */
    bool has_baseline, moved_with_baseline;
    size_t order;
} compare_case;

/* As case_matches(), for any result, brief or not. */
bool compare_result_matches(const bench_result *result, const char *filter);

const bench_result *compare_case_result(const compare_case *item); /* the head, or else the base */

bool compare_case_has(const compare_case *item, compare_holdup holdup);

/* What the case alone would make of the gate. */
gate_outcome compare_case_gate(const compare_case *item);

/* Whether a person may accept it: anything that keeps a gate from passing, except a case that
 * broke, or went missing although it is in the suite. Those must be fixed or removed from it. */
bool compare_case_is_acceptable(const compare_case *item);

accepted_case compare_case_as_accepted(const compare_case *item);

/* An inherited acceptance covers only what was seen when it was given, and little more. */
bool compare_case_is_covered(const compare_case *item, const acceptance *by);
