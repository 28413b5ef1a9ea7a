#include "stats/downsample.h"

enum { KEPT_PER_STRETCH = 3 };

static void downsample_stretch(downsample_point *begin, const downsample_point *end)
{
    downsample_point *lowest = NULL, *highest = NULL, *worst = NULL;
    for (downsample_point *point = begin; point < end; point++) {
        if (point->kind != DOWNSAMPLE_GOOD) {
            if (!worst || point->kind > worst->kind)
                worst = point;
            continue;
        }
        if (!lowest || point->value < lowest->value)
            lowest = point;
        if (!highest || point->value > highest->value)
            highest = point;
    }
    if (lowest)
        lowest->keep = highest->keep = true;
    if (worst)
        worst->keep = true;
}

void downsample_points(downsample_point *points, size_t count, size_t max_points)
{
    for (size_t i = 0; i < count; i++)
        points[i].keep = count <= max_points || i == 0 || i == count - 1;
    if (count <= max_points)
        return;
    const size_t stretches = (max_points - 2) / KEPT_PER_STRETCH;
    for (size_t i = 0; i < stretches; i++)
        downsample_stretch(points + count * i / stretches, points + count * (i + 1) / stretches);
}
