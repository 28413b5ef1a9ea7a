/* backend.h: a kind of device. A process opens one, once. Its operations are ordered on one stream
 * and fail quietly: `finish` reports the first failure. */
#pragma once

#include "base/error.h"
#include "runner/passes.h"
#include "runner/timer.h"

typedef enum {
    USE_TIMING,
    USE_PROFILING,  /* CUPTI is left to a profiler, so nothing can be timed */
    USE_SANITIZING, /* likewise, and tensors have no guards, in which a stray read would be legal */
    USE_IN_PROCESS, /* timing in a user's own process, which goes on whatever a case did */
} device_use;

static inline bool device_use_has_timer(device_use use)
{
    return use == USE_TIMING || use == USE_IN_PROCESS;
}

typedef struct {
    device_use use; /* given; `open` fills in the rest */
    kb_device facts;
    char model[256], uuid[96];
    int64_t total_bytes;
    int64_t allocation_granule_bytes;
    void *stream;
} backend_device;

typedef struct {
    const char *kind_name;
    kb_device_kind kind;
    const timer *timer;

    /* Adds versions to `software`. */
    bool (*open)(const char *uuid, backend_device *opened, cJSON *software, kb_error *err);
    bool (*finish)(kb_error *err); /* waits for all work, on every stream */

    /* Optional. The host has none: its caches are never flushed, so no limit is known. */
    bool (*calibrate)(cJSON *limits, int64_t free_bytes, kb_error *err);

    /* Optional: adds the settings that a case could change and that would outlast it. */
    void (*read_state)(cJSON *state);

    /* Optional. Between cases, an in-process runner must not disturb the user's process. */
    bool (*resume)(kb_error *err);
    void (*rest)(void);
    void (*profile)(bool on); /* optional: tells a profiler where to look */

    /* Optional: adds `code`, and `counters` or `counters_error`. With a NULL `work` it only tries
     * the counters. The process may inspect again afterwards, but must time nothing. */
    void (*inspect)(const workload *work, const settings *how, outcome *out);

    void *(*allocate)(int64_t bytes); /* NULL where there is no room */
    void (*release)(void *memory);
    int64_t (*free_bytes)(void);
    int64_t (*held_bytes)(void); /* only its differences mean anything */
    void (*trim)(void);          /* gives back what the system keeps for finished work */

    void (*copy)(void *to, const void *from, int64_t bytes); /* either may be host memory */
    void (*fill)(const kb_view *view, uint64_t bits);
    void (*draw)(const kb_view *view, kb_draw draw, uint64_t seed);
    void (*alter)(const kb_view *view, const alteration *how);
    scan_totals (*scan)(const kb_view *view, scan_query query);
    void (*copy_spots)(const spot_query *query);
    void (*keep_farthest)(const sample_comparison *pair);
    void (*compare)(const comparison *pair, error_totals *blocks); /* into host memory */
} backend;

extern const backend host_backend, cuda_backend;
