/* spots.h: a few elements of each output, at positions chosen by the run's seed. They show cheaply
 * how two launches' answers relate. */
#pragma once

#include "runner/operands.h"

enum { SPOT_TIMED, SPOT_A, SPOT_B, SPOT_SLOTS };

typedef struct {
    const operands *memory;
    uint64_t *bits; /* in the device's memory: by output, slot and place */
    int first_of[KB_MAX_TENSORS];
} spots;

bool spots_open(spots *self, const operands *memory); /* false where there is no room */
void spots_close(spots *self);

void spots_take(const spots *self, int slot); /* does not wait for the device */

/* False if both could be within the tolerance of one answer. */
bool spots_differ(const spots *self, int slot, int other_slot);

double spots_rms(const spots *self, int output, int slot); /* of the finite ones */

/* Lists the elements of an output that have the same bits in both slots, and returns how many. */
int spots_find_unchanged(const spots *self, int output, int slot, int other_slot,
                         int64_t elements[SPOT_COUNT]);
