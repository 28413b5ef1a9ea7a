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
    for (size_t i = 0; i < count; i++)
        self->durations_ns[self->duration_count++] =
            (double)(records[i].end_ns - records[i].start_ns);
}

void kernel_times_report(const kernel_times *self, outcome *out)
{
    if (!self->launches)
        return;
    const size_t sample_count = self->duration_count / self->launch_count;
    double *own_ns = alloc_zeroed(sample_count, sizeof *own_ns);
    for (size_t launch = 0; launch < self->launch_count; launch++) {
        for (size_t i = 0; i < sample_count; i++)
            own_ns[i] = self->durations_ns[i * self->launch_count + launch];
        json_append(json_array_at(out->result, "kernels"),
                    activity_describe(&self->launches[launch], order_median(own_ns, sample_count)));
    }
    free(own_ns);
    if (self->other_count > 0)
        outcome_flag(out, "varying_kernels",
                     "the kernels vary from call to call: those listed ran in %zu of %zu samples",
                     sample_count, sample_count + self->other_count);
}

void kernel_times_release(kernel_times *self)
{
    free(self->launches);
    free(self->durations_ns);
}
