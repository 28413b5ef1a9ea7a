/* eta.h: how long running runs have left, from how fast their results have come since one of
 * their jobs last started or stopped. So time spent waiting for a device never counts.
 * Threads share a tracker. */
#pragma once

#include "base/json.h"
#include "service/events.h"

typedef struct eta_tracker eta_tracker;

eta_tracker *eta_new(event_bus *events);
void eta_free(eta_tracker *tracker); /* accepts NULL */

/* Sets `remaining_s` in a run as the API shows it, unless one of its jobs is waiting or too few
 * results have come to tell. Accepts a NULL run. */
void eta_estimate(eta_tracker *tracker, cJSON *run);
