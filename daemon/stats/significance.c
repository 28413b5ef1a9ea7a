#include "stats/significance.h"

#include <math.h>
#include <stdbool.h>

#include "base/order.h"

/* A move of this many standard deviations is a step or an outlier, and no part of the noise. */
static const double JUMP_SIGMAS = 5;
/* Keeps every move from counting as a jump in a history of equal values. */
static const double MIN_SIGMA = 0.001;
/* Jumps are a second mode once there are this many, and they are this share of all moves. */
static const double MIN_MODE_JUMPS = 6, MIN_MODE_SHARE = 0.3;
static const double MEDIAN_ABSOLUTE_NORMAL = 0.6745;

double significance_z(double tests)
{
    const double tails = SIGNIFICANCE_FALSE_ALARMS / fmax(tests, 1);
    double low = 0, high = 10;
    for (int i = 0; i < 30; i++) {
        const double middle = (low + high) / 2;
        *(erfc(middle / M_SQRT2) > tails ? &low : &high) = middle;
    }
    return high;
}

/* A closed form for Student's quantile with the same tail as z. */
double significance_widen(double z, size_t points)
{
    const double freedom = fmax((double)points - 1, 3);
    return sqrt(freedom * expm1(z * z * (freedom - 1.5) / ((freedom - 1) * (freedom - 1))));
}

/* The median move between neighbours is blind to steps, but one outlier is most of the moves of a
 * short history. The spread about the median is blind to that outlier, but not to steps. */
static double rough_sigma(const double *logs, size_t count, const double *sorted_moves)
{
    double deviations[NOISE_MAX_POINTS];
    for (size_t i = 0; i < count; i++)
        deviations[i] = logs[i];
    const double level = order_median(deviations, count);
    for (size_t i = 0; i < count; i++)
        deviations[i] = fabs(logs[i] - level);
    const double typical = fmin(order_quantile(sorted_moves, count - 1, 0.5) / M_SQRT2,
                                2 * order_median(deviations, count));
    return fmax(typical / MEDIAN_ABSOLUTE_NORMAL, MIN_SIGMA);
}

run_noise significance_noise(const double *values, size_t count)
{
    double logs[NOISE_MAX_POINTS], moves[NOISE_MAX_POINTS];
    size_t points = 0;
    for (size_t i = 0; i < count && points < NOISE_MAX_POINTS; i++) {
        if (isnormal(values[i]))
            logs[points++] = log(fabs(values[i]));
    }
    if (points < 2)
        return (run_noise){0};
    const size_t move_count = points - 1;
    for (size_t i = 0; i < move_count; i++)
        moves[i] = fabs(logs[i + 1] - logs[i]);
    order_sort(moves, move_count);

    const double jump = JUMP_SIGMAS * M_SQRT2 * rough_sigma(logs, points, moves);
    double squares = 0;
    size_t kept = 0;
    for (; kept < move_count && moves[kept] <= jump; kept++)
        squares += moves[kept] * moves[kept];
    const size_t jumps = move_count - kept;
    const bool two_modes =
        (double)jumps >= fmax(MIN_MODE_JUMPS, MIN_MODE_SHARE * (double)move_count);
    return (run_noise){.share = kept ? sqrt(squares / (2.0 * (double)kept)) : 0,
                       .mode_gap = two_modes ? order_quantile(moves + kept, jumps, 0.5) : 0,
                       .points = two_modes ? points : kept + 1};
}
