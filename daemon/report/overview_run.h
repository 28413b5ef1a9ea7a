/* overview_run.h: the overview's verdict on one run, in the form in which it is kept. */
#pragma once

#include "store/results/earlier_runs.h"

/* An object with `shown`, the fields that the overview adds to the run, and `changed`, which has
 * an array of the series, result, ratio and whether it regressed for each case that changed. */
cJSON *overview_run_judge(store_tx *tx, int64_t run, const earlier_runs *earlier,
                          bool may_have_stepped);
