/* activity.h: what ran on a GPU, and how such records become samples. Pure functions, so they
 * build and are tested without CUDA. */
#pragma once

#include "runner/cubin.h"
#include "runner/timer.h"

typedef enum {
    ACTIVITY_KERNEL,
    ACTIVITY_MEMCPY,
    ACTIVITY_MEMSET,
    ACTIVITY_BEGIN_MARKER,
    ACTIVITY_END_MARKER,
} activity_kind;

typedef struct {
    activity_kind kind;
    const char *name; /* as the compiler mangled it; equal names are the same pointer */
    uint32_t correlation_id, stream_id;
    uint64_t graph_node_id;
    uint64_t start_ns, end_ns;
    int32_t grid[3], block[3], cluster[3];
    int32_t registers, shared_bytes, local_bytes;
    uint64_t bytes;
    code_hash code_hash; /* empty until it is known */
} activity;

typedef struct {
    activity *items;
    size_t count, capacity;
    size_t dropped_count;
} activity_list;

typedef struct {
    bool
        incomplete; /* records were lost or unstamped, or the impl has kernels named like markers */
    bool unordered; /* some work on another stream was not between its sample's markers in time */
    size_t first[TIMER_MAX_BATCH + 1]; /* sample i has the records from first[i] to first[i + 1] */
} activity_summary;

/* Keeps only the impl's own records, sample after sample and each in launch order, and fills in
 * `count` samples. A record is the impl's if the call that launched it came between the calls that
 * launched two markers, whatever stream it ran on and whenever it ran. Where the records are
 * incomplete, or a sample has fewer than `min_records`, every sample is left empty. */
activity_summary activity_to_samples(activity_list *records, size_t min_records, sample *samples,
                                     size_t count);

/* Compares a sample with `elapsed_ns`, the time between its markers by their own clock. If the
 * records are more than `slack_ns` short of that, or there are none, it becomes the span. */
void activity_reconcile(sample *measured, double elapsed_ns, double slack_ns);

/* Whether two samples launched the same things in the same order. */
bool activity_same_launches(const activity *a, const activity *b, size_t count);

cJSON *activity_describe(const activity *record, double start_ns, double median_ns);
