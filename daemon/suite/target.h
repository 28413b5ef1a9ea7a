/* target.h: the device that a suite is expanded for. */
#pragma once

#include <stdbool.h>

typedef struct {
    const char *kind, *id, *model;
} suite_target;

bool suite_target_is(const suite_target *target, const char *name); /* by any of the three */
