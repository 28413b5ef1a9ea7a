/* kernels.h: launchers of the runner's own kernels. A failed launch shows in cudaGetLastError(). */
#pragma once

#include <cuda_runtime_api.h>

#include "runner/passes.h"

/* passes.cu */
#define SCAN_BLOCKS 1024
KB_EXTERN void launch_fill(const kb_view *view, uint64_t bits, cudaStream_t stream);
KB_EXTERN void launch_draw(const kb_view *view, kb_draw draw, uint64_t seed, cudaStream_t stream);
/* Returns how many partial totals it writes, at most SCAN_BLOCKS. */
KB_EXTERN int launch_scan(const kb_view *view, scan_query query, scan_totals *partials,
                          cudaStream_t stream);
KB_EXTERN void launch_compare(const comparison *pair, error_totals *blocks, cudaStream_t stream);

/* fences.cu: what surrounds a sample. The timer knows the two markers by these names. */
#define BEGIN_MARKER "kbench_sample_begin"
#define END_MARKER "kbench_sample_end"
KB_EXTERN void launch_begin_marker(int64_t hold_ns, cudaStream_t stream);
KB_EXTERN void launch_end_marker(cudaStream_t stream);
KB_EXTERN void launch_read_all(void *buffer, int64_t bytes, cudaStream_t stream);
KB_EXTERN void launch_find_tick(uint64_t *tick_ns, cudaStream_t stream);

/* limits.cu: each returns the work that it launched, in bytes or FLOPs; 0 if it cannot. */
KB_EXTERN double launch_copy_limit(void *buffer, int64_t bytes, cudaStream_t stream);
KB_EXTERN double launch_fp32_limit(const kb_device *facts, float *sink, cudaStream_t stream);
KB_EXTERN double launch_tensor_limit(const kb_device *facts, float *sink, cudaStream_t stream);
