/* downsample.h: chooses the points of a long history that a chart needs in order not to mislead. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum { DOWNSAMPLE_GOOD, DOWNSAMPLE_SKIPPED, DOWNSAMPLE_BAD } downsample_kind;

typedef struct {
    double value; /* of a good point */
    downsample_kind kind;
    bool keep; /* out */
} downsample_point;

/* Keeps at most `max_points`, which is 5 or more: the first, the last, and from each stretch the
 * lowest and the highest good point and one bad point, or failing that one skipped. */
void downsample_points(downsample_point *points, size_t count, size_t max_points);
