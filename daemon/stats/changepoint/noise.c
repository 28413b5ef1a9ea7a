/* Estimates each kind of noise: first from differences alone, then from what a line leaves. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/order.h"
#include "stats/changepoint/model.h"

/* The prior on outliers: as if this many, of this size, had been seen among this many points. */
static const double PRIOR_OUTLIERS = 0.3, PRIOR_CALM_POINTS = 30, PRIOR_OUTLIER_SIGMAS = 5;
static const double MAX_OUTLIER_RATE = 0.2;
/* Noise with a longer or stronger autocorrelation cannot be told from a moving level. */
static const double MAX_MEMORY = 0.95, MAX_INHERITED_VARIANCE = 4.5;
static const double GUESSED_MEMORY = 0.85, GUESSED_UPTAKE = 0.5;
/* More complex kinds of noise have a lower prior probability. */
static const double MEMORY_COST = 1.5, LINGERING_COST = 1.5, MODES_COST = 1.5, LONG_VISIT_COST = 2;
/* Nearer modes than this pass for one. */
static const double MIN_GAP_SIGMAS = 4;
static const double MAX_WIDTH_RATIO = 20, PRIOR_EQUAL_POINTS = 2;

/* Differences fall in two groups: within a mode, and across the gap. */
static double guess_gap(const double *differences, size_t count)
{
    if (count < 8)
        return 0;
    double *sizes = alloc_zeroed(count, sizeof *sizes);
    for (size_t t = 0; t < count; t++)
        sizes[t] = fabs(differences[t]);
    order_sort(sizes, count);
    const double large = sizes[count - 2 - count / 16];
    size_t within = 1;
    while (sizes[within] < large / 2)
        within++;
    const double gap = order_quantile(sizes + within, count - within, 0.5);
    const double sigma = order_quantile(sizes, within, 0.5) / (0.6745 * M_SQRT2);
    free(sizes);
    return gap > MIN_GAP_SIGMAS * sigma ? gap : 0;
}

bool noise_guess(const history *h, noise_kind kind, noise_model *noise)
{
    *noise = (noise_model){
        .sigma = alloc_zeroed(h->count, sizeof *noise->sigma),
        .memory = kind == NOISE_WITH_MEMORY ? GUESSED_MEMORY : 0,
        .uptake = kind == NOISE_WITH_MEMORY ? GUESSED_UPTAKE : 0,
        .outlier_rate = 0.05,
        .outlier_size = PRIOR_OUTLIER_SIGMAS,
        .width = {1, 1},
        .leave = {0.3, 0.3},
    };
    double *errors = alloc_zeroed(h->count, sizeof *errors);
    for (size_t t = 1; t < h->count; t++)
        errors[t] = h->y[t] - h->y[t - 1];
    errors[0] = h->y[h->count > 2 ? 2 : h->count - 1] - h->y[0];
    if (kind == NOISE_TWO_MODES)
        noise->gap = guess_gap(errors + 1, h->count - 1);
    const bool seen = kind != NOISE_TWO_MODES || noise->gap > 0;
    if (seen) {
        /* The variance of a difference, over that of what is new in a point. */
        const double inflation = 1 + pow(1 - noise->uptake, 2) +
                                 pow(1 - noise->memory, 2) * noise_inherited_variance(noise);
        for (size_t t = 0; t < h->count; t++)
            errors[t] = fmin(fabs(errors[t]), fabs(fabs(errors[t]) - noise->gap)) / sqrt(inflation);
        spread_fit(h, errors, 1, noise);
    }
    noise->outlier_rate = 0.02;
    free(errors);
    return seen;
}

/* Two modes are recognised from excursions that are too short to be levels. Without those, a series
 * that alternates between two values is treated as changes and reverts. */
static bool fit_visits(const history *h, const double *residuals, noise_model *noise)
{
    double stays[2] = {0}, leaves[2] = {0}, brief = 0;
    bool mode = noise_in_upper_mode(noise, 0, residuals[0]);
    for (size_t t = 1, entered = 0; t < h->count; t++) {
        const bool next = noise_in_upper_mode(noise, t, residuals[t]);
        (next == mode ? stays : leaves)[mode]++;
        if (next != mode) {
            brief += t - entered < MIN_LEVEL_LENGTH;
            entered = t;
        }
        mode = next;
    }
    for (int i = 0; i < 2; i++)
        noise->leave[i] = (leaves[i] + 1) / (leaves[i] + stays[i] + 3);
    return brief >= fmax(1, 0.1 * (leaves[0] + leaves[1]));
}

/* The modes may differ in width: shared machines give a sharp floor under a cloud of slow runs. */
static bool fit_modes(const history *h, const double *residuals, noise_model *noise)
{
    double points[2] = {0}, sums[2] = {0}, sizes[2] = {0};
    for (size_t t = 0; t < h->count; t++) {
        const bool upper = noise_in_upper_mode(noise, t, residuals[t]);
        const double error = noise_error(noise, t, residuals[t]);
        const double belief = noise_belief(noise, error, noise->sigma[t]);
        points[upper] += belief;
        sums[upper] += belief * residuals[t];
        sizes[upper] +=
            belief * fmax(fabs(error) * noise->width[upper], h->min_sigma[t] / 2) / noise->sigma[t];
    }
    if (!fit_visits(h, residuals, noise) || fmin(points[0], points[1]) < 1)
        return false;
    const double ratio = (sizes[1] / points[1]) / (sizes[0] / points[0]);
    const double fewer = fmin(points[0], points[1]);
    const double width = pow(ratio, fewer / (fewer + PRIOR_EQUAL_POINTS));
    noise->width[1] = fmin(fmax(width, 1 / MAX_WIDTH_RATIO), MAX_WIDTH_RATIO);
    noise->gap = sums[1] / points[1] - sums[0] / points[0];
    noise->upper_cost = log(noise->width[1] * noise->leave[1] / noise->leave[0]);
    return noise->gap > 0;
}

static double memory_cost(const noise_model *noise)
{
    return MEMORY_COST + LINGERING_COST * log1p(noise->uptake / (1 - noise->memory));
}

/* Returns the weighted sum of squares of what is new in the errors, and puts that in `fresh`,
 * which may be `errors`. An outlier has no weight, and hands nothing on. */
static double remove_memory(const noise_model *noise, const double *errors, const double *weights,
                            size_t count, double *fresh)
{
    double inherited = 0, squares = 0;
    for (size_t t = 0; t < count; t++) {
        const double surprise = errors[t] - inherited;
        fresh[t] = t ? surprise : surprise / sqrt(1 + noise_inherited_variance(noise));
        squares += weights[t] * fresh[t] * fresh[t];
        inherited = noise->memory * inherited + (weights[t] > 0 ? noise->uptake * surprise : 0);
    }
    return squares;
}

/* Takes the likeliest of a grid, and leaves in `errors` what is new in each. */
static void fit_memory(const history *h, double *errors, noise_model *noise)
{
    static const double spans[] = {1, 2, 3.5, 6, 10, 14}, shares[] = {0.1, 0.2, 0.35, 0.5, 0.75, 1};
    double *weights = alloc_zeroed(h->count, sizeof *weights);
    double *fresh = alloc_zeroed(h->count, sizeof *fresh);
    for (size_t t = 0; t < h->count; t++) {
        const double deviation = noise_deviation(noise, t);
        if (noise_belief(noise, errors[t], deviation) > 0.5)
            weights[t] = 1 / (deviation * deviation);
    }
    noise_model trial = *noise;
    double least = INFINITY;
    for (size_t i = 0; i < COUNT_OF(spans) * COUNT_OF(shares); i++) {
        trial.memory = pow(MAX_MEMORY, spans[i / COUNT_OF(shares)]);
        trial.uptake = trial.memory * shares[i % COUNT_OF(shares)];
        if (noise_inherited_variance(&trial) > MAX_INHERITED_VARIANCE)
            continue;
        const double squares = remove_memory(&trial, errors, weights, h->count, fresh);
        const double cost = (double)h->count / 2 * log(squares);
        if (cost < least) {
            least = cost;
            *noise = trial;
        }
    }
    remove_memory(noise, errors, weights, h->count, errors);
    free(weights);
    free(fresh);
}

static void fit_outliers(const history *h, const double *errors, noise_model *noise)
{
    double outliers = 0, log_sizes = log(PRIOR_OUTLIER_SIGMAS);
    for (size_t t = 0; t < h->count; t++) {
        const double doubt = 1 - noise_belief(noise, errors[t], noise->sigma[t]);
        outliers += doubt;
        log_sizes += doubt > 0 ? doubt * log(fabs(errors[t]) / noise->sigma[t]) : 0;
    }
    const double rate = (outliers + PRIOR_OUTLIERS) / ((double)h->count + PRIOR_CALM_POINTS);
    noise->outlier_rate = fmin(rate, MAX_OUTLIER_RATE);
    noise->outlier_size = exp(log_sizes / (outliers + 1));
}

bool noise_refit(const history *h, const piece_list *line, noise_kind kind, noise_model *noise)
{
    double *errors = alloc_zeroed(h->count, sizeof *errors);
    for (const piece *p = line->pieces; p < line->pieces + line->count; p++) {
        for (size_t t = p->from; t < p->to; t++)
            errors[t] = h->y[t] - piece_at(p, t);
    }
    const bool fits = kind != NOISE_TWO_MODES || fit_modes(h, errors, noise);
    if (fits) {
        for (size_t t = 0; t < h->count; t++)
            errors[t] = noise_error(noise, t, errors[t]);
        if (kind == NOISE_WITH_MEMORY)
            fit_memory(h, errors, noise);
        const double fitted = (double)line->count + (kind != NOISE_INDEPENDENT);
        spread_fit(h, errors, fmax(1 - fitted / (double)h->count, 0.25), noise);
        fit_outliers(h, errors, noise);
    }
    free(errors);
    return fits;
}

double noise_point_cost(const noise_model *noise, size_t t, double residual)
{
    const double z = noise_error(noise, t, residual) / noise->sigma[t];
    const bool upper = noise_in_upper_mode(noise, t, residual);
    const double share =
        noise->gap > 0 ? noise->leave[!upper] / (noise->leave[0] + noise->leave[1]) : 1;
    const double density =
        exp(-fmin(z * z / 2, 500)) + noise->outlier_rate * wide_density(z, noise->outlier_size);
    return -log(share * density / (noise->sigma[t] * noise->width[upper]));
}

double noise_cost(noise_kind kind, const noise_model *noise)
{
    double of_kind = kind == NOISE_WITH_MEMORY ? memory_cost(noise) : 0;
    if (kind == NOISE_TWO_MODES)
        of_kind = MODES_COST + fabs(log(noise->width[1])) -
                  LONG_VISIT_COST * log(fmin(4 * noise->leave[0] * noise->leave[1], 1));
    return of_kind + noise->sigma_cost + PRIOR_CALM_POINTS * noise->outlier_rate -
           PRIOR_OUTLIERS * log(noise->outlier_rate) +
           fabs(log(noise->outlier_size / PRIOR_OUTLIER_SIGMAS));
}
