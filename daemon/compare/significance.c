#include "compare/significance.h"

#include <math.h>

#include "detect/detect.h"

enum { ENOUGH_POINTS = 12 };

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

run_noise significance_noise(const double *values, size_t count)
{
    detect_level level = detect_current_level(values, count, DETECT_DEFAULTS);
    /* Just after a change, the level before it knows more. */
    if (level.points < ENOUGH_POINTS && level.first > level.points) {
        const detect_level earlier = detect_current_level(values, level.first, DETECT_DEFAULTS);
        if (earlier.points > level.points)
            level = earlier;
    }
    const double share = level.noise / fabs(level.level);
    return isfinite(share) ? (run_noise){share, level.points} : (run_noise){0};
}
