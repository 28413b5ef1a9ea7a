/* script_results.h: stores what a script benchmark gave. Its one case is replaced by a case for
 * each result, so that from then on they count like any others. */
#pragma once

#include "device/device.h"
#include "store/runs/jobs.h"

/* `results` is from case_runner_run(). Each series that the script reported last time and lacks now
 * gets the script's error, or a skip if it had none. In a paired job the error also goes to the
 * series of its other attempts. Does nothing if the case has a result already.
 *
 * The results are committed together, and then stored in short transactions. After a failure, call
 * it again. */
bool script_results_store(store *db, const store_job *job, const store_case *pending,
                          const device_info *dev, const cJSON *results, kb_error *err);

/* Stores all that script_results_store() has committed for the job and not yet stored. Call it
 * before ending or requeuing a job from outside its worker. */
void script_results_complete(store_tx *tx, const store_job *job);
