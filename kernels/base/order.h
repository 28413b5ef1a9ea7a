/* order.h: order statistics. Pure functions; each wants at least one value, and no NaN. */
#pragma once

#include <stddef.h>

void order_sort(double *values, size_t count);

/* Interpolates between neighbours; `share` runs from 0 to 1. */
double order_quantile(const double *sorted, size_t count, double share);

double order_median(double *values, size_t count); /* sorts them */

typedef struct {
    double low, high;
} order_interval;

/* Holds the true median with a probability of 95% or more, whatever the distribution, if the values
 * are independent. Fewer than six values cannot promise that, and give their range. */
order_interval order_median_interval(const double *sorted, size_t count);
