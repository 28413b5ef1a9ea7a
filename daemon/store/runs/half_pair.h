/* half_pair.h: repeats an attempt that was interrupted between its two sides. */
#pragma once

#include "store/runs/jobs.h"

/* Where one side of the job's next pair has been measured and the other has not, drops that side's
 * results and queues both again. Errors and wrong answers are kept, so that no interruption hides
 * one. Says whether it dropped anything. */
bool store_half_pair_reopen(store_tx *tx, const store_job *job);
