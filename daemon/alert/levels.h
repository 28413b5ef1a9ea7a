/* levels.h: the regressions and improvements in one series' history. Pure. */
#pragma once

#include "store/alerts/history.h"

/* Points are compared only with points of the same `software.timer`, so a change of timer is never
 * a change of level. `series_count` is how many series the project has. */
change_list levels_find_changes(const series_history *history, int64_t series_count);
