/* half_pair.h: for a paired job that goes on somewhere else than where it stopped. */
#pragma once

#include "store/jobs.h"

/* Where one side of the job's next pair has been measured and the other has not, drops that side's
 * results and queues both again. Says whether it did. */
bool store_half_pair_reopen(store_tx *tx, const store_job *job);
