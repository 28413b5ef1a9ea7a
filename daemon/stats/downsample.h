/* downsample.h: chooses the points of a long history that a chart needs in order not to mislead. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum { THIN_GOOD, THIN_SKIPPED, THIN_BAD } thin_kind;

typedef struct {
    double value; /* of a good point */
    thin_kind kind;
    bool keep; /* out */
} thin_point;

/* Keeps at most `max_points`, which is 5 or more: the first, the last, and from each stretch the
 * lowest and the highest good point and one bad point, or failing that one skipped. */
void thin_points(thin_point *points, size_t count, size_t max_points);
