/* alert_explanation.h: why an alert's series got slower. It is worked out at each reading, from the
 * best evidence that there is by then: the run that found the commit, else the one that confirmed
 * the regression, else the history, which has no counters. */
#pragma once

#include "store/store.h"

/* Sets `explanation` in one of the alert's series, where there is one. */
void alert_explain_series(store_tx *tx, const cJSON *alert, cJSON *series);

/* Does that for its `worst` series, and gives `alert` the first. Returns `alert`, which may be
 * NULL. */
cJSON *alert_explain(store_tx *tx, cJSON *alert);
