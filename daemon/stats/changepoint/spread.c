/* How large the noise is, and where that changes: the Viterbi path over a ladder of deviations
 * gives the stretches, and each stretch then gets a deviation of its own. */
#include <stdint.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "stats/changepoint/model.h"

enum { RUNGS = 20, RUNGS_BELOW_USUAL = 8 };
static const double RUNG_RATIO = 1.6;
/* The cost of a change of deviation covers its new size as well as its position. */
static const double NEW_SIGMA_COST = 4;

typedef struct {
    uint32_t switched; /* for each rung, whether its best path came from `cheapest` */
    uint8_t cheapest;  /* the best rung at the point before */
} ladder_step;

/* The geometric mean of the errors' sizes, as a Gaussian's deviation; outliers barely move it. */
static double rough_sigma(const history *h, const double *errors)
{
    double sum = 0;
    for (size_t t = 0; t < h->count; t++)
        sum += log(fmax(fabs(errors[t]), h->min_sigma[t] / 2));
    return 1.89 * exp(sum / (double)h->count);
}

static void choose_rungs(const history *h, const double *errors, const noise_model *noise,
                         const double *ladder, double switch_cost, uint8_t *rungs)
{
    ladder_step *steps = alloc_zeroed(h->count, sizeof *steps);
    double cost[RUNGS] = {0}, log_sigma[RUNGS], half_precision[RUNGS];
    for (int r = 0; r < RUNGS; r++) {
        log_sigma[r] = log(ladder[r]);
        half_precision[r] = 0.5 / (ladder[r] * ladder[r]);
    }
    const double outlier_scale = noise->outlier_size * ladder[RUNGS_BELOW_USUAL];
    uint8_t cheapest = 0;
    for (size_t t = 0; t < h->count; t++) {
        const double square = fmax(errors[t] * errors[t], pow(h->min_sigma[t], 2));
        const double stray = -log(noise->outlier_rate * wide_density(errors[t], outlier_scale));
        const double switched = cost[cheapest] + switch_cost;
        steps[t].cheapest = cheapest;
        cheapest = 0;
        for (int r = 0; r < RUNGS; r++) {
            if (switched < cost[r]) {
                cost[r] = switched;
                steps[t].switched |= 1U << r;
            }
            const double ordinary = log_sigma[r] + square * half_precision[r];
            cost[r] += ordinary < stray ? ordinary : stray;
            cheapest = cost[r] < cost[cheapest] ? (uint8_t)r : cheapest;
        }
    }
    for (size_t t = h->count; t-- > 0;) {
        rungs[t] = cheapest;
        if (steps[t].switched >> cheapest & 1)
            cheapest = steps[t].cheapest;
    }
    free(steps);
}

static double stretch_sigma(const double *errors, size_t count, const noise_model *noise,
                            double sigma, double least)
{
    for (int round = 0; round < 2; round++) {
        double squares = 0, weight = 0;
        for (size_t t = 0; t < count; t++) {
            const double belief = noise_belief(noise, errors[t], sigma);
            squares += belief * errors[t] * errors[t];
            weight += belief;
        }
        sigma = fmax(least, sqrt(squares / fmax(weight, 1)));
    }
    return sigma;
}

void spread_fit(const history *h, const double *errors, double freedom, noise_model *noise)
{
    const double usual = rough_sigma(h, errors);
    const double switch_cost = log((double)h->count) + NEW_SIGMA_COST;
    double ladder[RUNGS];
    for (int r = 0; r < RUNGS; r++)
        ladder[r] = usual * pow(RUNG_RATIO, r - RUNGS_BELOW_USUAL);
    uint8_t *rungs = alloc_zeroed(h->count, sizeof *rungs);
    choose_rungs(h, errors, noise, ladder, switch_cost, rungs);

    noise->sigma_cost = 0;
    for (size_t from = 0, to = 1; to <= h->count; to++) {
        if (to < h->count && rungs[to] == rungs[from])
            continue;
        const double sigma = stretch_sigma(errors + from, to - from, noise, ladder[rungs[from]],
                                           h->min_sigma[from] / 2);
        for (size_t t = from; t < to; t++)
            noise->sigma[t] = fmax(sigma / sqrt(freedom), h->min_sigma[t]);
        noise->sigma_cost += from ? switch_cost : 0;
        from = to;
    }
    free(rungs);
}
