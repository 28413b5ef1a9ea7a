/* kernel_times.h: the start and duration of each kernel, copy and memset over a case's samples. */
#pragma once

#include "runner/activity.h"

/* Starts zeroed. */
typedef struct {
    activity *launches; /* of the first sample that had any */
    size_t launch_count;
    double *starts_ns, *durations_ns; /* launch_count for each sample with those launches */
    size_t duration_count;
    size_t other_count; /* of the samples with other launches */
} kernel_times;

void kernel_times_add(kernel_times *self, const activity *records, size_t count); /* one sample */

/* Adds `kernels` to the result, and the flag varying_kernels. */
void kernel_times_report(const kernel_times *self, outcome *out);

void kernel_times_release(kernel_times *self);
