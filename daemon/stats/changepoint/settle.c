/* The search fixes a jump's position soon after the jump, when the new level is still uncertain.
 * With both levels known, a small jump can be located more precisely. */
#include <stdlib.h>

#include "base/alloc.h"
#include "stats/changepoint/model.h"

/* Where points inherit more than this, the evidence is in the jump itself, as the search saw. */
static const double SLIGHT_UPTAKE = 0.2;

/* `weight` has room for every point. */
static size_t median_place(const history *h, const noise_model *noise, const piece *before,
                           const piece *after, double *weight, double *line_cost)
{
    const size_t first = before->from + MIN_LEVEL_LENGTH, last = after->to - MIN_LEVEL_LENGTH;
    double cost = 0, least = 0, total = 0;
    for (size_t t = first; t <= last; t++) {
        weight[t] = cost;
        least = fmin(least, cost);
        cost += noise_point_cost(noise, t, h->y[t] - before->start) -
                noise_point_cost(noise, t, h->y[t] - after->start);
    }
    for (size_t t = first; t <= last; t++) {
        total += exp(least - weight[t]);
        weight[t] = total;
    }
    *line_cost -= log(total);
    size_t place = first;
    while (place < last && weight[place] < total / 2)
        place++;
    return place;
}

void settle_jumps(const history *h, const noise_model *noise, piece_list *line)
{
    if (noise->uptake > SLIGHT_UPTAKE)
        return;
    double *weight = alloc_zeroed(h->count, sizeof *weight);
    for (size_t i = 1; i < line->count; i++) {
        piece *before = &line->pieces[i - 1], *after = &line->pieces[i];
        if (after->jumps && !before->sloping && !after->sloping)
            before->to = after->from = median_place(h, noise, before, after, weight, &line->cost);
    }
    free(weight);
}
