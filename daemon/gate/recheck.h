/* recheck.h: measures again the cases of a history job that are worse than the results before them,
 * so that a regression need not wait for more history. It decides; bisect_stage.c stores and
 * queues. Private to this folder. */
#pragma once

#include "store/store.h"

/* Takes one step of `due`, from store_recheck_due(). Afterwards its `search` may have the `next`
 * run and the series that are `confirmed`, both as in bisect.h. `can_pair` says that the
 * project's earlier commits can be built. */
void recheck_step(store_tx *tx, cJSON *due, bool can_pair);
