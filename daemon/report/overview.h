/* overview.h: how everything stands, from the rows and verdicts that the store keeps.
 *
 * Both functions compute whatever is outdated and keep it, so the answer is always that of one
 * snapshot. Call them from one thread only, which holds no transaction. */
#pragma once

#include "store/store.h"
#include "util/wakeup.h"

/* A page of `items`, one for each project, operator, device and metric, those that need attention
 * first; their `total`; `counts` of all series; and `runs`, the last day's, each compared with the
 * one before it. A NULL project means all. Sets `page->next`. NULL on failure. */
cJSON *overview_read(store *db, const char *project, store_page *page, kb_error *err);

/* Does that work ahead of a request, unless analysis is about to outdate it or `stop` is stopped.
 */
void overview_keep_up(store *db, wakeup *stop);
