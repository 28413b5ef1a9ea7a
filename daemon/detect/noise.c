/* Estimates each kind of noise: first from differences alone, then from what a line leaves. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/order.h"
#include "detect/model.h"

/* Outliers are expected as if this many had been seen among so many points, of this size. */
static const double PRIOR_OUTLIERS = 0.3, PRIOR_POINTS = 30, PRIOR_OUTLIER_SIGMAS = 5;
static const double MOST_OUTLIER_RATE = 0.2;
/* Noise that remembers more than this cannot be told from a level that moves. */
static const double MOST_MEMORY = 0.9, GUESSED_MEMORY = 0.7;
/* Nearer modes than this pass for one. */
static const double LEAST_GAP_SIGMAS = 4;

/* Differences fall in two groups: within a mode, and across the gap. */
static double guess_gap(const double *differences, size_t count)
{
    if (count < 8)
        return 0;
    double *sizes = alloc_zeroed(count, sizeof *sizes);
    for (size_t t = 0; t < count; t++)
        sizes[t] = fabs(differences[t]);
    order_sort(sizes, count);
    const double large = sizes[count - 3 - count / 20];
    size_t within = 1;
    while (sizes[within] < large / 2)
        within++;
    const double gap = order_quantile(sizes + within, count - within, 0.5);
    const double sigma = order_quantile(sizes, within, 0.5) / (0.6745 * M_SQRT2);
    free(sizes);
    return gap > LEAST_GAP_SIGMAS * sigma ? gap : 0;
}

bool noise_guess(const history *h, noise_kind kind, noise_model *noise)
{
    *noise = (noise_model){
        .sigma = alloc_zeroed(h->count, sizeof *noise->sigma),
        .memory = kind == NOISE_WITH_MEMORY ? GUESSED_MEMORY : 0,
        .outlier_rate = 0.05,
        .outlier_size = PRIOR_OUTLIER_SIGMAS,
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
        /* A difference has 2 / (1 + memory) times the variance of what is new in a point. */
        for (size_t t = 0; t < h->count; t++)
            errors[t] = noise_error(noise, fabs(errors[t])) * sqrt((1 + noise->memory) / 2);
        spread_fit(h, errors, 1, noise);
    }
    noise->outlier_rate = 0.02;
    free(errors);
    return seen;
}

/* Modes show themselves by visits too short to be levels. Without those, a series that goes back
 * and forth between two values is one of changes and reverts. */
static bool fit_modes(const history *h, const double *residuals, noise_model *noise)
{
    double points[2] = {0}, sums[2] = {0}, stays[2] = {0}, leaves[2] = {0}, brief = 0;
    bool mode = noise_in_upper_mode(noise, residuals[0]);
    for (size_t t = 1, entered = 0; t < h->count; t++) {
        const bool next = noise_in_upper_mode(noise, residuals[t]);
        const double belief =
            noise_belief(noise, noise_error(noise, residuals[t]), noise->sigma[t]);
        points[next] += belief;
        sums[next] += belief * residuals[t];
        (next == mode ? stays : leaves)[mode]++;
        if (next != mode) {
            brief += entered && t - entered < SHORTEST_LEVEL;
            entered = t;
        }
        mode = next;
    }
    if (brief < 1 || brief < 0.1 * (leaves[0] + leaves[1]) || fmin(points[0], points[1]) < 1)
        return false;
    noise->gap = sums[1] / points[1] - sums[0] / points[0];
    for (int i = 0; i < 2; i++)
        noise->leave[i] = (leaves[i] + 1) / (leaves[i] + stays[i] + 3);
    return true;
}

/* Least squares underestimates memory, by more for each level fitted (Kendall 1954). */
static void fit_memory(const history *h, const double *errors, size_t levels, noise_model *noise)
{
    double products = 0, squares = 0;
    for (size_t t = 1; t < h->count; t++) {
        const double sigma = noise_deviation(noise, t);
        const double weight = noise_belief(noise, errors[t - 1], sigma) *
                              noise_belief(noise, errors[t], sigma) / (sigma * sigma);
        products += weight * errors[t] * errors[t - 1];
        squares += weight * errors[t - 1] * errors[t - 1];
    }
    const double memory = squares > 0 ? products / squares : 0;
    const double bias = (1 + memory) * (double)levels / (double)h->count;
    noise->memory = fmin(fmax(memory + bias, 0), MOST_MEMORY);
}

/* Leaves what is new in each error. An outlier hands nothing on. */
static void remove_memory(const history *h, const noise_model *noise, double *errors)
{
    double inherited = 0;
    for (size_t t = 0; t < h->count; t++) {
        const double whole = errors[t];
        const bool ordinary = noise_belief(noise, whole, noise_deviation(noise, t)) > 0.5;
        errors[t] = t ? whole - inherited : whole * sqrt(1 - noise->memory * noise->memory);
        inherited = noise->memory * (ordinary ? whole : inherited);
    }
}

static void fit_outliers(const history *h, const double *errors, noise_model *noise)
{
    double outliers = 0, log_sizes = log(PRIOR_OUTLIER_SIGMAS);
    for (size_t t = 0; t < h->count; t++) {
        const double doubt = 1 - noise_belief(noise, errors[t], noise->sigma[t]);
        outliers += doubt;
        log_sizes += doubt > 0 ? doubt * log(fabs(errors[t]) / noise->sigma[t]) : 0;
    }
    const double rate = (outliers + PRIOR_OUTLIERS) / ((double)h->count + PRIOR_POINTS);
    noise->outlier_rate = fmin(rate, MOST_OUTLIER_RATE);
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
            errors[t] = noise_error(noise, errors[t]);
        if (kind == NOISE_WITH_MEMORY) {
            fit_memory(h, errors, line->count, noise);
            remove_memory(h, noise, errors);
        }
        const double fitted = (double)line->count + (kind != NOISE_INDEPENDENT);
        spread_fit(h, errors, fmax(1 - fitted / (double)h->count, 0.25), noise);
        fit_outliers(h, errors, noise);
    }
    free(errors);
    return fits;
}

double noise_cost(const history *h, noise_kind kind, const noise_model *noise)
{
    (void)h;
    const double of_kind = kind == NOISE_TWO_MODES ? 3 : kind == NOISE_WITH_MEMORY ? 1 : 0;
    return of_kind + noise->sigma_cost + PRIOR_POINTS * noise->outlier_rate -
           PRIOR_OUTLIERS * log(noise->outlier_rate) +
           fabs(log(noise->outlier_size / PRIOR_OUTLIER_SIGMAS));
}
