#include "runner/kernel_times.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/order.h"

void kernel_times_add(kernel_times *self, const activity *records, size_t count)
{
    if (!self->launches && count > 0) {
        self->launch_count = count;
        self->launches = alloc_zeroed(count, sizeof *records);
        memcpy(self->launches, records, count * sizeof *records);
    }
    if (count == 0 || count != self->launch_count ||
        !activity_same_launches(self->launches, records, count)) {
        self->other_count++;
        return;
    }
    self->durations_ns =
        alloc_resize(self->durations_ns, self->duration_count + count, sizeof(double));
    self->starts_ns = alloc_resize(self->starts_ns, self->duration_count + count, sizeof(double));
    uint64_t first_ns = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        first_ns = records[i].start_ns < first_ns ? records[i].start_ns : first_ns;
    for (size_t i = 0; i < count; i++) {
        self->starts_ns[self->duration_count] = (double)(records[i].start_ns - first_ns);
        self->durations_ns[self->duration_count++] =
            (double)(records[i].end_ns - records[i].start_ns);
    }
}

static double median_of(const kernel_times *self, const double *times_ns, size_t launch)
{
    const size_t sample_count = self->duration_count / self->launch_count;
    double *own_ns = alloc_zeroed(sample_count, sizeof *own_ns);
    for (size_t i = 0; i < sample_count; i++)
        own_ns[i] = times_ns[i * self->launch_count + launch];
    const double median_ns = order_median(own_ns, sample_count);
    free(own_ns);
    return median_ns;
}

void kernel_times_report(const kernel_times *self, outcome *out)
{
    if (!self->launches)
        return;
    const size_t sample_count = self->duration_count / self->launch_count;
    for (size_t i = 0; i < self->launch_count; i++)
        json_append(json_array_at(out->result, "kernels"),
                    activity_describe(&self->launches[i], median_of(self, self->starts_ns, i),
                                      median_of(self, self->durations_ns, i)));
    if (self->other_count > 0)
        outcome_flag(out, "varying_kernels",
                     "the kernels vary from call to call: those listed ran in %zu of %zu samples",
                     sample_count, sample_count + self->other_count);
}

void kernel_times_release(kernel_times *self)
{
    free(self->launches);
    free(self->starts_ns);
    free(self->durations_ns);
}
