/* model.h: what the files of this folder share. A series is explained as a line of flat and sloping
 * pieces plus noise. Every cost is a negative log probability, so that explanations with different
 * kinds of noise and numbers of pieces can be compared, and the one with the lowest cost is
 * chosen. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    MIN_LEVEL_LENGTH = 3, /* points that agree; fewer are outliers, however far out */
    MIN_SLOPE_LENGTH = 10,
};

/* A series without its gaps, on a scale where noise adds. */
typedef struct {
    size_t count;
    size_t *index;          /* of each point among the caller's values */
    double *value;          /* the caller's, over `unit` */
    double *y;              /* the logarithm of `value` where all have one sign, or else `value` */
    double *min_sigma;      /* noise is never taken to be less, so that ties prove nothing */
    double unit;            /* a power of two, negative where every value is */
    double lowest, highest; /* of `value` */
    bool logarithmic;
    double seen_tick; /* the grid that `value` flickers on, or 0 */
} history;

/* `min_change` and `known_tick` are those of detect_options. */
history history_new(const double *values, size_t count, double min_change, double known_tick);
void history_free(history *h);

typedef struct {
    double *sigma;     /* at each point, the deviation of the part of the noise that is new */
    double sigma_cost; /* of the changes in `sigma` */
    /* Autocorrelated noise is ARMA(1, 1). A point inherits `memory` times what the previous point
     * inherited, plus `uptake` times that point's innovation (its new noise). If the two are equal
     * this is AR(1); a small uptake gives a slow wander. */
    double memory, uptake;
    double outlier_rate; /* the chance that a point is an outlier */
    double outlier_size; /* in sigmas */
    double gap;          /* from the lower mode to the upper; 0 for noise with one mode */
    double width[2];     /* of the lower mode, which is 1, and of the upper, in sigmas */
    double leave[2];     /* the chance of leaving the lower mode, and the upper */
    double upper_cost;   /* the extra cost at the upper mode's centre, over the lower's */
} noise_model;

typedef struct {
    size_t from, to;     /* `to` is the first point after it */
    double start, slope; /* of the line through the lower mode */
    bool sloping;
    bool jumps; /* from the piece before, rather than joining it */
} piece;

typedef struct {
    piece *pieces;
    size_t count;
    double cost; /* of the points and of the sizes of the jumps, but not of having pieces */
} piece_list;

/* What a change is expected to be like. */
typedef struct {
    double cost; /* of starting a piece at a given point */
    double size; /* of a jump, in sigmas */
} change_prior;

/* The cheapest line under that noise. The caller frees `pieces`. */
piece_list search_pieces(const history *h, const noise_model *noise, change_prior prior);

/* Moves each jump between flat pieces to the median of where it may be. Summed over its possible
 * positions, a jump is likelier than at any single one, so this also lowers the line's cost. */
void settle_jumps(const history *h, const noise_model *noise, piece_list *line);

typedef enum { NOISE_INDEPENDENT, NOISE_WITH_MEMORY, NOISE_TWO_MODES } noise_kind;

/* A first guess from the differences between neighbours, which few changes disturb. False where
 * they show no sign of that kind. Either way the caller frees `sigma`. */
bool noise_guess(const history *h, noise_kind kind, noise_model *noise);

/* Fits the noise to what `line` leaves. False where that is not of this kind after all. */
bool noise_refit(const history *h, const piece_list *line, noise_kind kind, noise_model *noise);

/* The complexity penalty for the noise's parameters. */
double noise_cost(noise_kind kind, const noise_model *noise);

/* The cost of a point this far above the line, taken without regard to its neighbours. */
double noise_point_cost(const noise_model *noise, size_t t, double residual);

/* Fits `noise->sigma`, in stretches, to errors of which a few may be outliers. */
void spread_fit(const history *h, const double *errors, double freedom, noise_model *noise);

typedef struct {
    piece_list line;
    noise_model noise;
    double cost;
} explanation;

/* Wants at least one point. */
explanation explain(const history *h);
void explanation_free(explanation *e);

static inline double piece_at(const piece *p, size_t t)
{
    return p->start + p->slope * (double)(t - p->from);
}

/* The sizes of jumps and outliers are Cauchy, so that none is too large to believe. The factor
 * sqrt(2 pi) is left out of every density. */
static inline double wide_density(double error, double scale)
{
    return sqrt(2 / M_PI) * scale / (scale * scale + error * error);
}

/* Whether a point this far above the line is likelier to be of the upper mode. */
static inline bool noise_in_upper_mode(const noise_model *noise, size_t t, double residual)
{
    if (noise->gap == 0)
        return false;
    const double lower = residual / noise->sigma[t];
    const double upper = (residual - noise->gap) / (noise->sigma[t] * noise->width[1]);
    return lower * lower - upper * upper > 2 * noise->upper_cost;
}

/* From its mode, and scaled to the width of the lower. */
static inline double noise_error(const noise_model *noise, size_t t, double residual)
{
    return noise_in_upper_mode(noise, t, residual) ? (residual - noise->gap) / noise->width[1]
                                                   : residual;
}

/* The chance that an error is ordinary noise of this deviation, and not an outlier. */
static inline double noise_belief(const noise_model *noise, double error, double sigma)
{
    const double z = error / sigma;
    if (fabs(z) < 2)
        return 1;
    const double ordinary = (1 - noise->outlier_rate) * exp(-fmin(z * z / 2, 500));
    return ordinary / (ordinary + noise->outlier_rate * wide_density(z, noise->outlier_size));
}

/* The variance of what a point inherits, over that of what is new. */
static inline double noise_inherited_variance(const noise_model *noise)
{
    return noise->uptake * noise->uptake / (1 - noise->memory * noise->memory);
}

/* The deviation of one point from its mode, with what it inherits. */
static inline double noise_deviation(const noise_model *noise, size_t t)
{
    return noise->sigma[t] * sqrt(1 + noise_inherited_variance(noise));
}
