#include "base/order.h"

#include <math.h>
#include <stdlib.h>

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

void order_sort(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
}

double order_quantile(const double *sorted, size_t count, double share)
{
    const double position = share * (double)(count - 1);
    const size_t below = (size_t)position;
    if (below + 1 >= count)
        return sorted[count - 1];
    return sorted[below] + (position - (double)below) * (sorted[below + 1] - sorted[below]);
}

double order_median(double *values, size_t count)
{
    order_sort(values, count);
    return order_quantile(values, count, 0.5);
}

/* The number of values below the median is binomial(count, 1/2): trim each end for as long as the
 * chance of missing on that side stays within 2.5%. */
order_interval order_median_interval(const double *sorted, size_t count)
{
    double log_chance = -(double)count * M_LN2;
    double tail = exp(log_chance);
    size_t trimmed = 0;
    for (;; trimmed++) {
        log_chance += log((double)(count - trimmed) / (double)(trimmed + 1));
        tail += exp(log_chance);
        if (tail > 0.025)
            break;
    }
    return (order_interval){sorted[trimmed], sorted[count - 1 - trimmed]};
}
