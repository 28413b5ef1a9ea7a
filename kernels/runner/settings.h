/* settings.h: how one case is to be timed and judged. */
#pragma once

#include "base/json.h"
#include "kbench.h"

typedef enum { CACHE_COLD, CACHE_COLD_DIRTY, CACHE_WARM } cache_mode;

typedef struct {
    bool graph;
    bool sustained; /* the mean under continuous load, instead of the median at rest */
    cache_mode cache;
    double sample_time_ns;
    int64_t repeats;
    int64_t min_free_bytes;
    const cJSON *fuzz; /* borrowed: see fuzzing.h */
} settings;

/* The daemon has checked the values; `json` may be NULL. */
settings settings_read(const cJSON *json);

kb_tolerance settings_tolerance(const cJSON *by_output, const char *output, kb_tolerance declared);

const char *settings_cache_name(cache_mode cache);
