/* force_push.h: keeps the default branch's trends to the commits that the branch still holds.
 * Private to this folder. */
#pragma once

#include "pipeline/stage_thread.h"

/* Call it after each fetch, with the default branch's name and its `tip`, which is NULL if the
 * repository has no such branch. Whatever git or the store fails at is left for the next call. */
void force_push_reconcile(stage_thread *self, const char *branch, const char *tip);
