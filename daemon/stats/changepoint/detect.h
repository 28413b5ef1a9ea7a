/* detect.h: where a series changed level. Pure functions, so threads may call them at will.
 * Values come oldest first and may be of any scale or sign. One that is NaN or infinite is a gap:
 * it is passed over, and indices still count it. docs/explanation/detection.md has the method. */
#pragma once

#include <stddef.h>

typedef struct {
    double min_change; /* the minimum change, as a share of the level before */
    double tick;       /* the timer's resolution in the values' unit, or 0 where it is not known;
                          a change is never under two */
} detect_options;

#define DETECT_DEFAULTS ((detect_options){.min_change = 0.01})

typedef enum { DETECT_STEP, DETECT_DRIFT } detect_kind;

typedef struct {
    detect_kind kind;
    size_t index;         /* the first point of the new level, or of a drift to have left the old */
    size_t end;           /* the last point of a drift; for a step, the same as `index` */
    double before, after; /* the levels, in the values' unit */
    double strength;      /* the size of the change over the noise of one point, at most 1000 */
} detect_change;

/* Returns the changes in order, which the caller frees, and sets `*found` to their number.
 * As points arrive, a step may move by a point or two, or be withdrawn. The two ends of a drift
 * move further, and what began as steps may come to be seen as one drift. */
detect_change *detect_changes(const double *values, size_t count, detect_options options,
                              size_t *found);

typedef struct {
    size_t first;  /* where the level began */
    size_t points; /* how many points `noise` rests on; with under 5 it says little. A young
                      level draws on those before it too */
    double level;  /* in the values' unit; NaN for a series without values */
    double noise;  /* the standard deviation from run to run in the values' unit, with both modes
                      of two-mode noise and without rare outliers; 0 where nothing varies */
} detect_level;

/* The level that the series has been at since its last change. */
detect_level detect_current_level(const double *values, size_t count, detect_options options);
