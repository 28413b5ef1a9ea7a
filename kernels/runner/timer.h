/* timer.h: what the sampler asks of a device's timer. One workload is open at a time. A function
 * that returns false has filled in the outcome. */
#pragma once

#include "runner/outcome.h"
#include "runner/settings.h"

#define TIMER_MAX_BATCH 256

typedef struct {
    bool (*launch)(void *context, outcome *out);
    void (*reset)(void *context); /* puts in-place tensors back and poisons the outputs */
    void *context;
    bool (*capture)(void *context, bool begin, outcome *out); /* NULL leaves it to the timer */
    bool (*sampled)(void *context,
                    outcome *out); /* optional: follows each sample, outside its span */
} workload;

typedef struct {
    double span_ns; /* from the first activity's start to the last one's end */
    double busy_ns; /* the sum of their durations */
    double lead_ns; /* from the begin marker to the first activity */
    bool untraced;  /* the records did not account for the sample: `span_ns` is the markers' */
    bool unheld;    /* the GPU had to wait for the CPU, so the span includes idle gaps */
} sample;

typedef struct {
    const char *spoiled; /* why these samples must not be used, or NULL */
    bool incomplete;     /* records were lost, so every sample is untraced */
    unsigned throttle_reasons;
} batch_report;

typedef struct {
    double kernels_ns, copies_ns; /* memsets count as copies */
} device_busy;

typedef struct {
    /* Warms the workload up and, if asked, captures it. `close` follows even a failure. */
    bool (*open)(const workload *work, const settings *how, outcome *out);

    /* Each sample follows a reset, so the tensors are left as one timed launch leaves them. */
    bool (*take)(sample *samples, size_t count, batch_report *report, outcome *out);

    /* After `report`: one sample at the rested pace, with no launch before it. */
    bool (*take_one)(sample *taken, outcome *out);

    /* Optional, open or not: the work that has ended since the last call. Wait for it first. */
    device_busy (*busy)(void);

    /* Optional: the time of one kernel that only reads and writes so many bytes, with the cache
     * flushed as for a sample. 0 if it is not known. */
    double (*streaming_ns)(int64_t read_bytes, int64_t written_bytes);

    /* Optional: adds the last batch's details to those that `report` gives. */
    void (*keep)(void);

    /* Optional: whether those details need more samples, however well the span is known. */
    bool (*wants_more)(void);

    /* Adds timing, the CPU's cost, and what the device knows of kernels and conditions. */
    void (*report)(outcome *out);

    double (*tick_ns)(void);
    int64_t (*now_ns)(void); /* the wall clock that limits sampling */
    void (*close)(void);
    size_t largest_batch; /* of the samples in one `take`, up to TIMER_MAX_BATCH */
    bool has_pace;        /* whether `sustained` applies to this device */
} timer;

extern const timer host_timer, cupti_timer;
