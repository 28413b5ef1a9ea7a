/* history_run.h: the verdict on a run of history, as the overview shows it. */
#pragma once

#include "compare/stored.h"
#include "store/results/earlier_runs.h"

typedef void history_taker(void *context, const stored_comparison *stored);

/* Compares the run with the one before, which `earlier` must have. Getting the same slow result
 * again must not turn a failure into a pass, so an older run takes that one's place where it gives
 * a worse verdict: the commit before, for a rerun; and up to EARLIER_COMMITS commits back, for a
 * slowdown that has no alert yet. `may_have_stepped` is false where the caller knows that no series
 * is above its usual level, which spares those comparisons.
 *
 * So that only one comparison is in memory at a time, `take` is called with each that is the worst
 * so far. The last call has the verdict. */
void compare_history_run(store_tx *tx, int64_t run, const earlier_runs *earlier,
                         bool may_have_stepped, history_taker *take, void *context);

/* Whether `value` is over 5% worse than the median of `values`, which this sorts. */
bool history_is_above_level(double value, double *values, size_t count, bool higher_is_better);
