/* eta.h: how long running runs have left, from how fast their results have come since one of
 * their jobs last started or stopped. So time spent waiting for a device never counts.
 * Threads share a tracker. */
#pragma once

#include "service/events.h"
#include "store/store.h"

typedef struct eta_tracker eta_tracker;

eta_tracker *eta_new(event_bus *events);
void eta_free(eta_tracker *tracker); /* accepts NULL */

/* -1 unless the run is running, none of its jobs is waiting, and enough results have come. */
int64_t eta_remaining_s(eta_tracker *tracker, store_tx *tx, int64_t run);
