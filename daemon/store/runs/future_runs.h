/* future_runs.h: runs that are dated over a day ahead. Such a run would stay the latest of its
 * series, and make every real run look old. */
#pragma once

#include "store/store.h"

/* Gives each the latest time at which it can have happened, and notes its former time in its log.
 * Returns how many there were. The clock is known to be wrong if it is before `installed_ms`. */
int64_t store_redate_future_runs(store_tx *tx, int64_t installed_ms);
