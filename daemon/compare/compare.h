/* compare.h: two sets of results, paired and judged as docs/compare.md says. It is pure, so files,
 * runs and commits share it. A comparison borrows its results; comparison_free() accepts NULL. */
#pragma once

#include "compare/pooled.h"
#include "model/gate.h"
#include "model/result.h"
#include "stats/significance.h"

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

/* What keeps a case from being shown right and no slower. Each makes the gate inconclusive. */
typedef enum {
    HOLDUP_MISSING,
    HOLDUP_OTHER_TIMING,
    HOLDUP_OTHER_DEVICE,
    HOLDUP_OTHER_UNIT,
    HOLDUP_FAILS_ON_BOTH,
    HOLDUP_LOOSENED_TOLERANCE,
    HOLDUP_GAINED_FLAG,
    HOLDUP_THROTTLED,
    HOLDUP_UNSETTLED,
    HOLDUP_MAYBE_SLOWER,
    HOLDUP_NO_BASE,
    HOLDUP_KINDS,
} compare_holdup;

typedef enum { ABSENT_UNEXPLAINED, ABSENT_RETIRED, ABSENT_LEFT_OUT } compare_absence;

typedef struct {
    /* Oldest first: the last of each series counts. They are paired by `series`
     * where `by_series` is set, and else by names and params. */
    result_list base, head;
    bool by_series;
    double min_change; /* above 0, it takes the place of each result's own */

    /* Either may be NULL. `noise` must leave the head's own figures out of what it returns.
     * `why_absent` is asked about a result that only one side has. */
    run_noise (*noise)(void *context, const bench_result *base, const bench_result *head);
    compare_absence (*why_absent)(void *context, const bench_result *result, bool from_head);
    void *context;

    const pooled_cases *pooled; /* where given, its verdicts take the place of thresholds */
    const cJSON *acceptances;   /* see store_pair_acceptances(); or NULL */
    gate_progress progress;
    size_t untouched; /* cases not measured, as the change does not touch their `paths` */
} compare_input;

typedef struct {
    const bench_result *base, *head; /* one may be NULL */
    /* The other side's result of this case, where its timing, device or unit differs. */
    const bench_result *counterpart;
    /* The other side's result of a case that differs from this one only in its operator. */
    const bench_result *renamed;
    const pooled_case *pooled; /* or NULL */
    compare_change change;
    unsigned holdups;       /* a bit for each compare_holdup */
    unsigned gained_flags;  /* a bit for each result_flag behind HOLDUP_GAINED_FLAG */
    const cJSON *accepted;  /* a person's `reason`, `by` and `time`; or NULL */
    double ratio;           /* head over base; NaN unless both are good */
    double worsening;       /* see figure_worsening() */
    double min_change;      /* as a share of the base; NaN unless both are good */
    double threshold;       /* the share that it had to exceed; NaN if it is under `min_change` */
    const char *noise_from; /* "history", "interval" or "default", with a threshold */
    double tolerance_used[SIDES]; /* NaN where it is not known */
    bool less_accurate;           /* it still passes, but uses much more of its tolerance */
    bool throttled;               /* throttling keeps its figures from being compared */
    bool noisy;                   /* it may have changed, but its noise could hide that */
    bool has_baseline, moved_with_baseline;
    size_t order;
} compare_case;

typedef struct {
    compare_case *cases; /* worst first */
    size_t count, counts[CHANGE_KINDS];
    size_t good_pairs, geomean_cases, left_out, untouched;
    double geomean_ratio; /* above 1 is worse; NaN without cases */
    gate_progress progress;
    gate_verdict verdict;
} comparison;

comparison *compare_results(const compare_input *input);
void comparison_free(comparison *compared);

const bench_result *compare_case_result(const compare_case *item); /* the head, or else the base */

bool compare_case_has(const compare_case *item, compare_holdup holdup);

/* What the case alone would make of the gate. */
gate_outcome compare_case_gate(const compare_case *item);

/* Whether a person may accept it: anything that keeps a gate from passing, but for a case that
 * broke or went missing. Those are mended, or taken out of the suite. */
bool compare_case_is_acceptable(const compare_case *item);
