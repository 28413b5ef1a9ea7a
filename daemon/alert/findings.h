/* findings.h: what happened to one series, and how that differs from what was known. Pure. */
#pragma once

#include "store/alerts/history.h"

/* Its changes of level, outcome and accuracy. `series_count` is how many series its project has. */
change_list findings_in(const series_history *history, int64_t series_count);

/* The rows to save so that `known` becomes `found`. A change that has moved keeps its id and its
 * alert, and one that is gone is withdrawn. */
change_list findings_reconcile(const series_history *history, const change_list *known,
                               const change_list *found, int64_t now_ms);
