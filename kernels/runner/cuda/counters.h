/* counters.h: the GPU's hardware counters over one call. Stop tracing first. */
#pragma once

#include "base/error.h"
#include "base/json.h"

typedef struct {
    void (*before)(void *context); /* not counted; it waits for its own work */
    bool (*launch)(void *context, kb_error *err);
    void *context;
} counted_call;

/* Repeats the call, since the GPU counts only a few things at a time. Adds a number to `counters`
 * for each one that this GPU has. No other process can have the counters until this one ends. */
bool counters_collect(const counted_call *call, cJSON *counters, kb_error *err);
