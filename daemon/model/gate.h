/* gate.h: the one rule that turns evidence into a verdict. Comparisons, paired runs, the overview,
 * exit statuses and GitHub's statuses all show what gate_judge() says. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/run.h"

/* Best first. */
typedef enum { GATE_PASS, GATE_INCONCLUSIVE, GATE_FAIL } gate_outcome;

extern const char *const gate_outcome_names[GATE_FAIL + 1];

/* How far a paired run got. Two sets of results that are simply compared are complete. */
typedef enum {
    PROGRESS_COMPLETE,
    PROGRESS_GAVE_UP, /* it is done, but skipped cases because somebody else had the device */
    PROGRESS_RUNNING,
    PROGRESS_CANCELLED,
    PROGRESS_FAILED, /* for a fault of the machine or the network */
    PROGRESS_BASE_UNBUILT,
    PROGRESS_HEAD_UNBUILT,
} gate_progress;

/* From a run's `state`, the side that does not build (or SIDE_NONE), and whether it skipped cases.
 */
gate_progress gate_progress_of(run_state state, run_side unbuilt_side, bool cut_short);

typedef struct {
    gate_progress progress;
    size_t failed;       /* cases that are broken, or regressed and not accepted */
    size_t inconclusive; /* cases that could not be shown to be correct and no slower */
    /* Cases that are good on both sides, accepted by a person, or untouched by the change. */
    size_t vouched_for;
} gate_evidence;

typedef struct {
    gate_outcome outcome;
    bool could_not_run;     /* inconclusive for a cause that the head cannot fix */
    const char *unfinished; /* why the cases do not tell the whole story; or NULL */
} gate_verdict;

gate_verdict gate_judge(gate_evidence evidence);
