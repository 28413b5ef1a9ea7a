/* compare.h: two sets of results, paired and judged as docs/compare.md says. It is pure, so files,
 * runs and commits share it. A comparison borrows its results; comparison_free() accepts NULL. */
#pragma once

#include "base/json.h"
#include "compare/pooled.h"
#include "compare/significance.h"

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

typedef enum { GATE_PASS, GATE_FAIL, GATE_INCONCLUSIVE } compare_gate;

extern const char *const compare_gate_names[];

typedef enum { ABSENT_UNEXPLAINED, ABSENT_RETIRED, ABSENT_LEFT_OUT } compare_absence;

typedef struct {
    /* Arrays of results, oldest first: the last of each series counts. They are paired by `series`
     * where `by_series` is set, and else by names and params. */
    const cJSON *base, *head;
    bool by_series;
    double min_change; /* above 0, it takes the place of each result's own */

    /* Either may be NULL. `why_absent` is asked about a result that only one side has. */
    run_noise (*noise)(void *context, const cJSON *result);
    compare_absence (*why_absent)(void *context, const cJSON *result, bool from_head);
    void *context;

    const pooled_cases *pooled; /* where given, its verdicts take the place of thresholds */
} compare_input;

typedef struct {
    const cJSON *base, *head; /* one may be NULL */
    const cJSON *counterpart; /* the other side's result of this case, where it is not comparable */
    compare_change change;
    double ratio;           /* head over base; NaN unless both are good */
    double worsening;       /* see figure_worsening() */
    double min_change;      /* as a share of the base */
    double threshold;       /* the share that it had to exceed; NaN if it is under `min_change` */
    const char *noise_from; /* "history", "interval" or "default", with a threshold */
    const pooled_case *pooled; /* or NULL */
    const cJSON *accepted;     /* for a regression that was intended: `reason`, `by` and `time` */
    bool loosened;             /* the head's tolerance is wider */
    bool throttled;            /* it would have changed, but the slower side was throttled */
    bool noisy;                /* it may have changed, but its noise could hide that */
    bool has_baseline, moved_with_baseline;
    size_t order;
} compare_case;

typedef struct {
    compare_case *cases; /* worst first */
    size_t count, counts[CHANGE_KINDS];
    size_t good_pairs, geomean_cases, left_out, loosened, throttled, other_timing, other_device,
        other_unit, environment, accepted, unsettled, noisy, intermittent;
    size_t untouched;     /* cases whose `paths` the change does not touch */
    double geomean_ratio; /* above 1 is worse; NaN without cases */
    compare_gate gate;
    const char *unfinished; /* why a paired run's cases do not tell the whole story; or NULL */
} comparison;

comparison *compare_results(const compare_input *input);
void comparison_free(comparison *compared);

/* Sorts the cases and works out the counts and the gate, again after a caller changed a case. */
void comparison_settle(comparison *compared);

const cJSON *compare_case_result(const compare_case *item); /* the head, or else the base */
