/* refs.h: a git project's branches and tags, as of its last fetch. */
#pragma once

#include "store/results/period.h"
#include "util/git_history.h"

void store_refs_set(store_tx *tx, const char *project, const git_ref_list *refs);

/* The commits whose tags match a shell pattern, newest first, as an array. */
cJSON *store_tagged_commits(store_tx *tx, const char *project, const char *pattern);

cJSON *store_tags_of_commit(store_tx *tx, const char *project, const char *commit); /* an array */

/* The default branch's tags whose commits lie in the period, as the API gives them. */
cJSON *store_tags_in_period(store_tx *tx, const char *project, const store_period *period);

/* The last fetch that a request waited for. `failure` is NULL if it worked. */
void store_awaited_fetch_set(store_tx *tx, const char *project, int64_t started_ms,
                             const char *failure);

/* When it started, or 0 if there was none. Sets `failure` if it failed. */
int64_t store_awaited_fetch(store_tx *tx, const char *project, kb_error *failure);
