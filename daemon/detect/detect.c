#include "detect/detect.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/order.h"

enum { SHORTEST_LEVEL = 3 };

static double median_of(const double *values, size_t count)
{
    double *copy = memcpy(alloc_zeroed(count, sizeof *copy), values, count * sizeof *copy);
    const double median = order_median(copy, count);
    free(copy);
    return median;
}

static double noise_of(const double *values, size_t count)
{
    if (count < 2)
        return 0;
    double *jumps = alloc_zeroed(count, sizeof *jumps);
    for (size_t i = 1; i < count; i++)
        jumps[i - 1] = fabs(values[i] - values[i - 1]);
    const double noise = 1.048 * order_median(jumps, count - 1);
    free(jumps);
    return noise;
}

static void split(const double *values, size_t from, size_t to, double penalty, char *starts)
{
    double total = 0, left = 0, best = penalty;
    size_t at = 0;
    for (size_t i = from; i < to; i++)
        total += values[i];
    for (size_t i = from + 1; i + SHORTEST_LEVEL <= to; i++) {
        left += values[i - 1];
        const double a = (double)(i - from), b = (double)(to - i);
        const double gain = pow(left / a - (total - left) / b, 2) * a * b / (a + b);
        if (a >= SHORTEST_LEVEL && gain > best) {
            best = gain;
            at = i;
        }
    }
    if (!at)
        return;
    starts[at] = 1;
    split(values, from, at, penalty, starts);
    split(values, at, to, penalty, starts);
}

detect_change *detect_changes(const double *values, size_t count, detect_options options,
                              size_t *found)
{
    detect_change *changes = alloc_zeroed(count + 1, sizeof *changes);
    char *starts = alloc_zeroed(count + 1, 1);
    const double noise = noise_of(values, count);
    split(values, 0, count, 8 * noise * noise * log((double)count + 1), starts);
    starts[count] = 1;
    *found = 0;
    double before = 0;
    for (size_t from = 0, to = 1; to <= count; to++) {
        if (!starts[to])
            continue;
        const double after = median_of(values + from, to - from), size = fabs(after - before);
        if (from && size > 0 && size >= fmax(options.min_change * fabs(before), 2 * options.tick))
            changes[(*found)++] =
                (detect_change){DETECT_STEP, from, from, before, after, fmin(size / noise, 1000)};
        before = after;
        from = to;
    }
    free(starts);
    return changes;
}

detect_level detect_current_level(const double *values, size_t count, detect_options options)
{
    if (!count)
        return (detect_level){.level = NAN};
    size_t found;
    detect_change *changes = detect_changes(values, count, options, &found);
    const size_t first = found ? changes[found - 1].end : 0, points = count - first;
    free(changes);
    return (detect_level){first, points, median_of(values + first, points),
                          noise_of(values + first, points)};
}
