#include "stats/downsample.h"

enum { KEPT_PER_STRETCH = 3 };

static void thin_stretch(thin_point *begin, const thin_point *end)
{
    thin_point *lowest = NULL, *highest = NULL, *worst = NULL;
    for (thin_point *point = begin; point < end; point++) {
        if (point->kind != THIN_GOOD) {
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

void thin_points(thin_point *points, size_t count, size_t max_points)
{
    for (size_t i = 0; i < count; i++)
        points[i].keep = count <= max_points || i == 0 || i == count - 1;
    if (count <= max_points)
        return;
    const size_t stretches = (max_points - 2) / KEPT_PER_STRETCH;
    for (size_t i = 0; i < stretches; i++)
        thin_stretch(points + count * i / stretches, points + count * (i + 1) / stretches);
}
