/* pairing.h: the cases of a paired run's job, attempt by attempt. */
#pragma once

#include "gate/touched.h"
#include "store/runs/jobs.h"

/* Equal for the two sides of a case, and for a script and all that it reported. The caller frees
 * it. */
char *pairing_key(const cJSON *definition, const char *device_kind);

typedef struct {
    const cJSON *base, *head; /* arrays of cases; either may be NULL */
    const cJSON *only;        /* an array of keys, or NULL for all */
    touched_files *touched;   /* NULL to measure cases whatever their `paths` */
} pairing_cases;

/* Adds each case's first attempt, with its two sides next to each other. */
void pairing_add_first(store_tx *tx, const store_job *job, const pairing_cases *cases);

/* Once every case has its result: adds another attempt of those that are not settled. False where
 * there are none, as in any job that is not paired. */
bool pairing_add_next(store_tx *tx, const store_job *job);

/* Notes the verdict on the run, if it is a paired one that has ended. */
void pairing_record_gate(store_tx *tx, int64_t run);
