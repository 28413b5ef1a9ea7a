/* grouping.h: which changes of many series are one event, and which alert that is. Pure. */
#pragma once

#include "store/alerts/history.h"

typedef struct {
    const series_change **members; /* borrowed */
    size_t count;
    const series_change *lead; /* the member whose place is the group's */
    int64_t alert;             /* the one that it carries on, or 0 */
    int64_t parent;            /* else one that some members leave, or 0 */
    bool deserves_alert;
} change_group;

typedef struct {
    change_group *items; /* oldest first */
    size_t count;
    const series_change **members;
} change_groups;

/* Withdrawn changes and recoveries are in no group. `series_count` is the project's. */
change_groups grouping_of(const change_list *changes, int64_t series_count);
void grouping_free(change_groups *groups);
