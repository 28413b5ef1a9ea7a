/* explain.h: why the series of an alert changed, as far as their results tell. */
#pragma once

#include "alert/grouping.h"

/* `differences`, most widespread first, and `cause` and `why` if there is evidence for one. The
 * caller frees it. */
cJSON *explain_group(store_tx *tx, const change_group *group);

/* What else differs between two stored results. The caller frees it. */
cJSON *explain_results(store_tx *tx, int64_t last_good, int64_t first_bad);
