/* kernels.h: launchers of the runner's own kernels. A failed launch shows in cudaGetLastError(). */
#pragma once

#include <cuda_runtime_api.h>

#include "runner/passes.h"

/* passes.cu */
#define SCAN_BLOCKS 1024
KB_EXTERN void launch_fill(const kb_view *view, uint64_t bits, cudaStream_t stream);
KB_EXTERN void launch_draw(const kb_view *view, kb_draw draw, uint64_t seed, cudaStream_t stream);
KB_EXTERN void launch_alter(const kb_view *view, const alteration *how, cudaStream_t stream);
/* Returns how many partial totals it writes, at most SCAN_BLOCKS. */
KB_EXTERN int launch_scan(const kb_view *view, scan_query query, scan_totals *partials,
                          cudaStream_t stream);
KB_EXTERN void launch_copy_spots(const spot_query *query, cudaStream_t stream);
KB_EXTERN void launch_keep_farthest(const sample_comparison *pair, cudaStream_t stream);
KB_EXTERN void launch_compare(const comparison *pair, error_totals *blocks, cudaStream_t stream);

/* fences.cu: what surrounds a sample. The timer knows the two markers by these names. */
#define BEGIN_MARKER "kbench_sample_begin"
#define END_MARKER "kbench_sample_end"

/* What one sample's markers write, by the GPU's own clock. */
typedef struct {
    uint64_t begin_ns, end_ns;
    uint64_t hold_timed_out;
} marker_stamps;

/* The begin marker blocks the stream until `*released`, in host memory, has reached `ticket`. */
typedef struct {
    const volatile uint64_t *released; /* NULL for no hold */
    uint64_t ticket, timeout_ns;
} stream_hold;

KB_EXTERN void launch_begin_marker(marker_stamps *stamps, stream_hold hold, cudaStream_t stream);
KB_EXTERN void launch_end_marker(marker_stamps *stamps, cudaStream_t stream);
/* Idles until `factor` times the length of that sample, at most `max_ns`, has passed since it. */
KB_EXTERN void launch_rest(const marker_stamps *last, float factor, uint64_t max_ns,
                           cudaStream_t stream);
/* Idles until the SM clock is back near the highest that this has seen, or for a quarter second. */
KB_EXTERN void launch_await_clock(cudaStream_t stream);
KB_EXTERN void launch_idle(uint64_t ns, cudaStream_t stream);
KB_EXTERN void launch_read_all(void *buffer, int64_t bytes, cudaStream_t stream);
/* Reads the buffer's first bytes and writes those that follow, each rounded down to 16. */
KB_EXTERN void launch_stream_through(void *buffer, int64_t read_bytes, int64_t written_bytes,
                                     cudaStream_t stream);
KB_EXTERN void launch_find_tick(uint64_t *tick_ns, cudaStream_t stream);

/* limits.cu: each returns the work that it launched, in bytes or FLOPs; 0 if it cannot. */
KB_EXTERN double launch_copy_limit(void *buffer, int64_t bytes, cudaStream_t stream);
KB_EXTERN double launch_read_limit(void *buffer, int64_t bytes, int passes, cudaStream_t stream);
KB_EXTERN double launch_fp32_limit(const kb_device *facts, float *sink, cudaStream_t stream);
KB_EXTERN double launch_tensor_limit(const kb_device *facts, float *sink, cudaStream_t stream);
KB_EXTERN double launch_fp16_accumulate_limit(const kb_device *facts, float *sink,
                                              cudaStream_t stream);
