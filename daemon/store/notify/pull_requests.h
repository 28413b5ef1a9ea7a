/* pull_requests.h: what the service has done about each pull request, and about each of its
 * entries in a merge queue. */
#pragma once

#include "store/store.h"

typedef struct {
    int64_t number;
    char queue_branch[256];   /* empty for the pull request itself */
    char head[65], base[256]; /* empty for one that has not been seen */
    int64_t seen_time_ms, run, comment_id;
    char gate[16];     /* as its run has it stored, or "none"; only read */
    char reported[16]; /* `gate` as it was last told; empty before that */
    bool handled, commented;
} store_pull;

store_pull store_pull_get(store_tx *tx, const char *project, int64_t number,
                          const char *queue_branch);
void store_pull_put(store_tx *tx, const char *project, const store_pull *pull);

/* The first after `after` whose run, or its changed verdict, is still to be reported;
 * its number is 0 at the end. */
store_pull store_pull_next_with_run(store_tx *tx, const char *project, const store_pull *after);
