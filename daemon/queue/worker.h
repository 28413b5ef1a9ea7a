/* worker.h: a thread for each device, which takes jobs from the queue one at a time. Workers
 * sleep until an event says that the queue has changed. */
#pragma once

#include "service/service.h"

typedef struct workers workers;

workers *workers_start(const service *svc, kb_error *err);

/* Ends the cases in progress, which are measured again after the next start. Accepts NULL. */
void workers_stop(workers *all);
