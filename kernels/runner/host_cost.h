/* host_cost.h: what calls of an impl cost the CPU. Pure functions, tested without CUDA. */
#pragma once

#include "runner/outcome.h"

#define HOST_COST_MAX_CALLS 5000

typedef struct {
    double sorted_ns[HOST_COST_MAX_CALLS];
    size_t count;
} host_cost;

void host_cost_add(host_cost *self, double ns);

/* Each of these needs one call or more. */
double host_cost_median_ns(const host_cost *self);
bool host_cost_is_precise(const host_cost *self);

/* Adds host_ns and its interval, and flags a median above `gpu_ns` as cpu_bound. */
void host_cost_report(const host_cost *self, double gpu_ns, outcome *out);
