/* The search settles on a jump's place soon after it, when the new level is still vague. With both
 * levels known, the place of a small jump can be told better. */
#include <stdlib.h>

#include "base/alloc.h"
#include "detect/model.h"

static double point_cost(const history *h, const noise_model *noise, size_t t, double level)
{
    const double z = noise_error(noise, h->y[t] - level) / noise->sigma[t];
    return -log(exp(-fmin(z * z / 2, 500)) +
                noise->outlier_rate * wide_density(z, noise->outlier_size));
}

/* `weight` has room for every point. */
static size_t median_place(const history *h, const noise_model *noise, const piece *before,
                           const piece *after, double *weight)
{
    const size_t first = before->from + SHORTEST_LEVEL, last = after->to - SHORTEST_LEVEL;
    double cost = 0, least = 0, total = 0;
    for (size_t t = first; t <= last; t++) {
        weight[t] = cost;
        least = fmin(least, cost);
        cost += point_cost(h, noise, t, before->start) - point_cost(h, noise, t, after->start);
    }
    for (size_t t = first; t <= last; t++) {
        total += exp(least - weight[t]);
        weight[t] = total;
    }
    size_t place = first;
    while (place < last && weight[place] < total / 2)
        place++;
    return place;
}

void search_settle_jumps(const history *h, const noise_model *noise, piece_list *line)
{
    if (noise->memory > 0)
        return; /* Then the evidence is in the jump itself, which the search has seen. */
    double *weight = alloc_zeroed(h->count, sizeof *weight);
    for (size_t i = 1; i < line->count; i++) {
        piece *before = &line->pieces[i - 1], *after = &line->pieces[i];
        if (after->jumps && !before->sloping && !after->sloping)
            before->to = after->from = median_place(h, noise, before, after, weight);
    }
    free(weight);
}
