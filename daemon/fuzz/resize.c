#include "fuzz/resize.h"

#include <math.h>

#include "fuzz/mutate.h"

enum { MAX_STEPS = 200 };

bool budget_covers(fuzz_budget budget, const probe *plan)
{
    return plan->is_planned && plan->bytes <= budget.bytes && plan->flops <= budget.flops;
}

/* Scales one param, and keeps the change only if the planned size moves the same way. */
static bool scale_param(prober *on, const number_param *param, double factor, fuzz_input *input,
                        probe *plan)
{
    fuzz_input scaled = fuzz_input_copy(input);
    probe replanned = {0};
    if (fuzz_input_scale(&scaled, param, factor))
        replanned = probe_run(on, &scaled, (probe_request){.plan_only = true});
    const bool follows =
        replanned.is_planned &&
        (factor > 1 ? replanned.largest_elements > plan->largest_elements
                    : replanned.bytes < plan->bytes || replanned.flops < plan->flops);
    fuzz_input_free(follows ? input : &scaled);
    probe_free(follows ? plan : &replanned);
    if (follows) {
        *input = scaled;
        *plan = replanned;
    }
    return follows;
}

void resize_within(prober *on, const number_params *params, uint32_t kept, fuzz_budget budget,
                   fuzz_input *input, probe *plan, uint64_t *random)
{
    /* A param that could not be halved is tried again after another has shrunk, since it may have
     * to be a multiple of that one. */
    const uint64_t all = (1ULL << params->count) - 1;
    for (uint32_t stuck = kept; stuck != all && !budget_covers(budget, plan);) {
        const size_t index = random_below(random, params->count);
        if (!(stuck >> index & 1))
            stuck = scale_param(on, &params->items[index], 0.5, input, plan) ? kept
                                                                             : stuck | 1U << index;
    }
}

void resize_past(prober *on, const number_params *params, double elements, fuzz_input *input,
                 probe *plan, uint64_t *random)
{
    /* Overshoots by a sixteenth, so that the reference's sampled slices also cover offsets past
     * `elements`. */
    const double wanted = elements * 17 / 16;
    for (int i = 0; i < MAX_STEPS && params->count && plan->largest_elements < wanted; i++)
        scale_param(on, &params->items[random_below(random, params->count)],
                    fmin(64, ceil(wanted / plan->largest_elements)), input, plan);
}
