/* confirmations.h: regressions that were measured again and found to be real. Detection is redone
 * from a series' points each time; these are kept, and added to what it finds. */
#pragma once

#include <stddef.h>

#include "model/investigation.h"
#include "store/store.h"

typedef struct {
    int64_t last_good_run, run;
    bool paired;  /* the two commits differed in a paired run */
    double ratio; /* the new level over the old one, or NaN */
} confirmation;

typedef struct {
    confirmation *items; /* oldest first; the caller frees them */
    size_t count;
} confirmation_list;

confirmation_list store_confirmations_of_series(store_tx *tx, int64_t series);

/* Stores a confirmation, by the run `confirmed_by`, for each subject that has a finding, and lists
 * its series for analysis. A paired confirmation is never replaced. False if no subject has one. */
bool store_confirmations_add(store_tx *tx, const remeasurement *cases, int64_t last_good_run,
                             int64_t history_run, int64_t confirmed_by);

/* The paired run that confirmed the series' slowdown at `history_run`, or 0. */
int64_t store_confirming_run(store_tx *tx, int64_t series, int64_t history_run);
