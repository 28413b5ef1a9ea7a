/* eta.h: estimates a run's remaining time from the rate of its results since one of its jobs
 * last started or stopped, so that time spent waiting for a device does not count.
 * Threads share a tracker. */
#pragma once

#include "service/events.h"
#include "store/store.h"

typedef struct eta_tracker eta_tracker;

eta_tracker *eta_new(event_bus *events);
void eta_free(eta_tracker *tracker); /* accepts NULL */

/* -1 unless the run is running, none of its jobs is waiting, and enough results have come. */
int64_t eta_remaining_s(eta_tracker *tracker, store_tx *tx, int64_t run);
