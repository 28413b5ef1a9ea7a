/* remeasure.h: what bisect.c and recheck.c share: the run that a step asks for, and reading the
 * subjects' results from a run that has ended. */
#pragma once

#include "gate/comparison.h"
#include "model/investigation.h"

/* Pointers are borrowed from the bisection or the recheck. */
typedef struct {
    const remeasurement *cases; /* NULL where no run is needed */
    run_purpose purpose;
    const char *base, *commit; /* `base` is NULL for a run that is not paired */
    int64_t only_series;       /* the one subject to measure, or 0 for all */
} wanted_run;

/* The pairing keys of the cases that the run measures, as an array that the caller frees. */
cJSON *remeasure_keys(const wanted_run *wanted);

/* Whether the last run must be repeated, because a fault of the machine cut it short or left it
 * `unmeasured`. Counts such runs in `cases`, and gives up after a few in a row. */
bool remeasure_should_retry(remeasurement *cases, const gate_comparison *run, bool unmeasured);

/* The series' case, or NULL unless it is good on both sides and its verdict is settled. */
const compare_case *remeasure_find_case(const gate_comparison *run, int64_t series);

/* Which of a subject's two levels both sides of a paired run are at. */
typedef enum { LEVEL_UNCLEAR, LEVEL_OLD, LEVEL_NEW } subject_level;
subject_level remeasure_level_of(const compare_case *item, const subject *one);

/* Marks each subject that regressed in the paired run as CONFIRMED_PAIRED. */
void remeasure_confirm_regressed(remeasurement *cases, const gate_comparison *run);
