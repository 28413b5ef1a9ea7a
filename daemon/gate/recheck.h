/* recheck.h: measures again the cases of a history job that are worse than the results before them,
 * so that an alert need not wait for more history. This only decides: pipeline/bisect_stage.c
 * stores each step and queues its run. */
#pragma once

#include "gate/remeasure.h"

/* Takes one step, which may confirm subjects, and returns the run that is needed next. `can_pair`
 * says that the project's earlier commits can be built. */
wanted_run recheck_step(store_tx *tx, recheck *check, bool can_pair);
