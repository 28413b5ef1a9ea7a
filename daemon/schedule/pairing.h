/* pairing.h: the cases of a paired run's job, in the order in which they are measured. */
#pragma once

#include "store/jobs.h"

/* Adds each case's first attempt, with its two sides next to each other. Either may be NULL. */
void pairing_add_first(store_tx *tx, const store_job *job, const cJSON *base_cases,
                       const cJSON *head_cases);
