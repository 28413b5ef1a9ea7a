#include "runner/host_cost.h"

#include "base/order.h"
#include "base/text.h"

/* CPU time differs by more than this from one process to the next. */
#define WANTED_PRECISION 0.02
#define ENOUGH_CALLS 20

void host_cost_add(host_cost *self, double ns)
{
    if (self->count == HOST_COST_MAX_CALLS)
        return;
    size_t at = self->count++;
    for (; at > 0 && self->sorted_ns[at - 1] > ns; at--)
        self->sorted_ns[at] = self->sorted_ns[at - 1];
    self->sorted_ns[at] = ns;
}

double host_cost_median_ns(const host_cost *self)
{
    return order_quantile(self->sorted_ns, self->count, 0.5);
}

bool host_cost_is_precise(const host_cost *self)
{
    const order_interval interval = order_median_interval(self->sorted_ns, self->count);
    const double median_ns = host_cost_median_ns(self);
    return self->count >= ENOUGH_CALLS && interval.low >= (1 - WANTED_PRECISION) * median_ns &&
           interval.high <= (1 + WANTED_PRECISION) * median_ns;
}

void host_cost_report(const host_cost *self, double gpu_ns, outcome *out)
{
    const order_interval interval = order_median_interval(self->sorted_ns, self->count);
    const double median_ns = host_cost_median_ns(self);
    json_set_number(out->result, "host_ns", median_ns);
    json_set_number(out->result, "host_ci_low_ns", interval.low);
    json_set_number(out->result, "host_ci_high_ns", interval.high);
    if (median_ns > gpu_ns)
        outcome_flag(out, "cpu_bound",
                     "a call costs the CPU %s, which is more than it costs the GPU, so the CPU "
                     "limits a caller without CUDA graphs",
                     text_duration(median_ns).text);
}
