/* Shows that detection costs about the same per point however long the series is. */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/alloc.h"
#include "stats/changepoint/detect.h"

enum { MIN_LENGTH = 1000, MAX_LENGTH = 100000 };

/* A quadratic method would give 100. */
static const double MAX_GROWTH = 4;

typedef struct {
    const char *name;
    size_t level_points;
    double memory, slow_share;
} shape;

static const shape shapes[] = {
    {"no change", MAX_LENGTH, 0, 0},
    {"a step every 50", 50, 0, 0},
    {"correlated, a step every 500", 500, 0.7, 0},
    {"two modes, a step every 500", 500, 0, 0.3},
};

static double *generate(const shape *s)
{
    unsigned short seed[3] = {1, 2, 3};
    double *values = alloc_zeroed(MAX_LENGTH, sizeof *values), noise = 0;
    for (size_t t = 0; t < MAX_LENGTH; t++) {
        const double radius = sqrt(-2 * log(1 - erand48(seed)));
        noise = s->memory * noise + 0.5 * radius * cos(2 * M_PI * erand48(seed));
        const double level = t / s->level_points % 2 ? 105 : 100;
        values[t] = level + noise + (erand48(seed) < s->slow_share ? 9 : 0);
    }
    return values;
}

/* Every length covers the same points, in as many series as that takes. */
static double us_per_point(const double *values, size_t length)
{
    const clock_t start = clock();
    for (size_t from = 0, found; from < MAX_LENGTH; from += length)
        free(detect_changes(values + from, length, DETECT_DEFAULTS, &found));
    return (double)(clock() - start) / CLOCKS_PER_SEC * 1e6 / MAX_LENGTH;
}

int main(void)
{
    int status = 0;
    printf("%-30s %9s %9s %9s %9s\n", "CPU us per point, at a length", "1,000", "10,000", "100,000",
           "growth");
    for (const shape *s = shapes; s < shapes + COUNT_OF(shapes); s++) {
        double *values = generate(s);
        const double first = us_per_point(values, MIN_LENGTH);
        const double middle = us_per_point(values, 10 * MIN_LENGTH);
        const double last = us_per_point(values, MAX_LENGTH);
        const bool linear = last <= MAX_GROWTH * first;
        printf("%-30s %9.2f %9.2f %9.2f %8.2fx%s\n", s->name, first, middle, last, last / first,
               linear ? "" : "  FAILED: far from linear");
        status |= !linear;
        free(values);
    }
    return status;
}
