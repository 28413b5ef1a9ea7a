/* input.h: what a comparison is made from. It only borrows all of this. */
#pragma once

#include "compare/paired.h"
#include "model/acceptance.h"
#include "model/gate.h"
#include "model/result.h"
#include "stats/significance.h"

typedef enum { ABSENT_UNEXPLAINED, ABSENT_RETIRED, ABSENT_LEFT_OUT } compare_absence;

typedef struct {
    /* Oldest first: the last of each series counts. They are paired by `series`
     * where `by_series` is set, and else by names and params. */
    result_list base, head;
    bool by_series;
    double min_change;   /* above 0, it takes the place of each result's own */
    bool every_baseline; /* set `moved_with_baseline` for unchanged cases too */

    /* Either may be NULL. `noise` must leave the head's own values out of what it returns.
     * `why_absent` is asked about a result that only one side has. */
    run_noise (*noise)(void *context, const bench_result *base, const bench_result *head);
    compare_absence (*why_absent)(void *context, const bench_result *result, bool from_head);
    void *context;

    paired_cases paired;         /* where a series has one, its verdict replaces the thresholds */
    acceptance_list acceptances; /* newest first */
    gate_progress progress;
    size_t untouched; /* cases not measured, as the change does not touch their `paths` */
} compare_input;
