/* accept.h: a person accepts cases that regressed or are inconclusive, so that the gate can pass.
 */
#pragma once

#include "service/service.h"

/* Accepts the acceptable cases that match `filter`, or all for NULL, and publishes
 * EVENT_RUN_CHANGED. ERROR_CONFLICT unless the run is a gate that is done and has such a case. */
bool run_accept(const service *svc, int64_t run, const char *filter, const char *reason,
                const char *by_whom, kb_error *err);
